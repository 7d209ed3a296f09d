use std::path::Path;

use ramekin::config::{
    Config, Layer, Paths,
    syntax::{Problems, Source},
};

#[test]
fn every_kdl_example_is_valid_config() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let top = walkdir::WalkDir::new(root).max_depth(1);
    let pages = top
        .into_iter()
        .chain(walkdir::WalkDir::new(root.join("docs")))
        .flatten();
    let paths = Paths {
        home: "/home/a".into(),
        workspace: "/app".into(),
    };
    let mut examples = 0;
    for page in pages.filter(|entry| entry.path().extension().is_some_and(|end| end == "md")) {
        let text = fs_err::read_to_string(page.path()).unwrap();
        for rest in text.split("```kdl\n").skip(1) {
            let (example, _) = rest.split_once("```").unwrap();
            let source = Source::new(&page.path().to_string_lossy(), Layer::User, example);
            let mut problems = Problems::default();
            let config = Config::parse(vec![source], None, &paths, &mut problems);
            for agent in config
                .agent_names()
                .filter(|name| config.agent_node(name).is_some())
            {
                problems.keep(config.agent(agent));
            }
            assert_eq!(problems.errors, [], "in\n{example}");
            assert_eq!(problems.repairs, [], "in\n{example}");
            examples += 1;
        }
    }
    assert!(examples > 0);
}
