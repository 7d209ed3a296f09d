mod inheritance;
mod reading;

use super::{
    syntax::{Problems, Source},
    *,
};

fn read(user: &str, project: &str) -> (Config, Problems) {
    let paths = Paths {
        home: "/home/a".into(),
        workspace: "/app".into(),
    };
    let user = vec![Source::new("user.kdl", Layer::User, user)];
    let project = Source::new("project.kdl", Layer::Project, project);
    let mut problems = Problems::default();
    let config = Config::parse(user, Some(project), &paths, &mut problems);
    (config, problems)
}

#[track_caller]
fn config(user: &str, project: &str) -> Config {
    let (config, problems) = read(user, project);
    assert_eq!(problems.errors, []);
    config
}

fn profile<'a>(config: &'a Config, name: &str) -> Merged<'a> {
    config.inherit(Family::Profile, name).unwrap().merged
}
