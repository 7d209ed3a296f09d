//! What the live copy costs while a session runs.

use std::{
    cell::RefCell,
    thread::sleep,
    time::{Duration, Instant},
};

use crate::launch::{now, repository};
use crate::measure::{Contender, compare, heading, milliseconds, race, row};
use crate::support::{Process, TestHost, wait_until};

/// A session whose agent runs each line that it is sent.
struct Agent {
    process: RefCell<Process>,
}

impl Agent {
    fn start(host: &TestHost, options: &[&str]) -> Self {
        let script = r#"while read -r line; do eval "$line"; echo "done $(date +%s.%N)."; done"#;
        let command = host.ramekin(options.iter().copied()).script(script);
        let agent = Self {
            process: command.spawn().into(),
        };
        agent.run("true");
        sleep(Duration::from_secs(3));
        agent
    }

    /// Runs `meanwhile` once the line is sent, and returns the time at which the line had run.
    fn run_with(&self, line: &str, meanwhile: impl FnOnce()) -> f64 {
        let mut process = self.process.borrow_mut();
        let seen = process.stdout().len();
        process.send(format!("{line}\n"));
        meanwhile();
        wait_until("the line has run", || {
            process.stdout()[seen..].ends_with(".\n")
        });
        let output = process.stdout();
        let (_, stamp) = output.rsplit_once("done ").unwrap();
        stamp.trim_end_matches(['.', '\n']).parse().unwrap()
    }

    fn run(&self, line: &str) -> f64 {
        self.run_with(line, || ())
    }

    /// From the end of `line` until `has_arrived` on the host, in milliseconds.
    fn outward(&self, line: &str, has_arrived: impl Fn() -> bool) -> f64 {
        let mut arrived = 0.0;
        let done = self.run_with(line, || {
            while !has_arrived() {
                sleep(Duration::from_millis(1));
            }
            arrived = now();
        });
        rest();
        (arrived - done) * 1e3
    }

    /// From the end of `act` on the host until the shell condition holds inside, in milliseconds.
    fn inward(&self, condition: &str, act: impl FnOnce()) -> f64 {
        let mut done = 0.0;
        let arrived = self.run_with(&format!("until {condition}; do sleep 0.002; done"), || {
            act();
            done = now();
        });
        rest();
        (arrived - done) * 1e3
    }
}

/// So that one round's work is not charged to the next.
fn rest() {
    sleep(Duration::from_millis(400));
}

fn tip(host: &TestHost) -> String {
    host.read(".git/refs/heads/main")
}

pub fn latency() {
    heading(&[
        "Save out, ms",
        "Save in, ms",
        "Commit out, ms",
        "Commit in, ms",
        "Ratio",
    ]);
    let hosts = [5000, 50_000].map(|files| (files, repository(files)));
    let contenders = hosts.iter().map(|(files, host)| {
        let (agent, mut round) = (Agent::start(host, &[]), 0);
        Contender::new(format!("{files} files"), move || {
            round += 1;
            let (file, before) = (format!("src/{round}/{round}00.txt"), tip(host));
            let save_out = agent.outward(&format!("echo agent > {file}"), || {
                host.read(&file) == "agent\n"
            });
            let commit_out = agent.outward("git commit -qam Agent", || tip(host) != before);
            let save_in = agent.inward(
                &format!("read -r it < {file} && [ \"$it\" = user ]"),
                || {
                    host.write(&file, "user\n");
                },
            );
            let has_moved = format!("[ $(git rev-parse main) != {} ]", tip(host).trim());
            let commit_in = agent.inward(&has_moved, || drop(host.git(["commit", "-qam", "User"])));
            [save_out, save_in, commit_out, commit_in]
        })
    });
    let results = race(contenders.collect());
    for (name, figures) in &results {
        row(name, figures, figures[3] / results[0].1[3]);
    }
}

/// Every one of 5,000 files differs between the two branches.
pub fn branch_switch() {
    let make = || {
        let host = repository(5000);
        let script = "git switch -qc other; find src -type f -exec sed -i 1d {} +; git commit -qam Other; git gc -q; git switch -q main";
        host.shell(script).run().success();
        host
    };
    let (plain, live) = (make(), make());
    let agent = Agent::start(&live, &[]);
    let alone = Contender::new("git alone", || {
        let switch = |branch| {
            let took = milliseconds(plain.command("git").args(["switch", "-q", branch]));
            rest();
            took
        };
        [switch("other"), switch("main")]
    });
    let crossing = Contender::new("Crossing afterwards", || {
        let inward = agent.inward(
            "read -r it < .git/HEAD && [ \"$it\" = 'ref: refs/heads/other' ]",
            || {
                live.git(["switch", "-q", "other"]);
            },
        );
        let outward = agent.outward("git switch -q main", || {
            live.read(".git/HEAD").contains("main")
        });
        [inward, outward]
    });
    compare(["In, ms", "Out, ms"], vec![alone, crossing]);
}

/// Unpacks 50,000 files into an ignored directory.
pub fn install() {
    let hosts = [("`--direct`", &["--direct"][..]), ("Live copy", &[])]
        .map(|(name, options)| (name, options, repository(5000)));
    let contenders = hosts.iter().map(|(name, options, host)| {
        let agent = Agent::start(host, options);
        agent.run("tar cf /tmp/src.tar src");
        Contender::new(*name, move || {
            let began = agent.run("rm -rf build; sync");
            let ended = agent.run(
                "for n in $(seq 10); do mkdir -p build/$n; tar xf /tmp/src.tar -C build/$n; done",
            );
            [(ended - began) * 1e3]
        })
    });
    compare(["Install, ms"], contenders.collect());
}

pub fn idle() {
    let hosts = [0, 5000, 50_000].map(|files| (files, repository(files)));
    let _agents = hosts.each_ref().map(|(_, host)| Agent::start(host, &[]));
    // The first field is the thread's time on a processor, in nanoseconds.
    let spent = |host: &TestHost| {
        let threads = host
            .processes()
            .into_iter()
            .flat_map(|pid| fs_err::read_dir(format!("/proc/{}/task", pid.as_raw_pid())).unwrap());
        let times = threads.filter_map(|it| {
            let text = fs_err::read_to_string(it.ok()?.path().join("schedstat")).ok()?;
            text.split(' ').next()?.parse::<f64>().ok()
        });
        times.sum::<f64>() / 1e9
    };
    let (before, began) = (
        hosts.each_ref().map(|(_, host)| spent(host)),
        Instant::now(),
    );
    sleep(Duration::from_secs(4) * u32::try_from(crate::measure::rounds()).unwrap());
    println!("| | Share of a core |\n|---|--:|");
    for ((files, host), before) in hosts.iter().zip(before) {
        let share = (spent(host) - before) / began.elapsed().as_secs_f64();
        println!("| {files} files | {:.3}% |", share * 100.0);
    }
}
