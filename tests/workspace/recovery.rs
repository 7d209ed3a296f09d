//! An `apply` that is cut short loses nothing, and finishes when it is run again.

use super::{contents, prepared_here, sh, work_in_copy};
use crate::support::Signal;

#[test]
fn a_write_that_fails_for_lack_of_room_changes_nothing() {
    let host = prepared_here("echo one > a; echo b > b; git add .; git commit -qm Files");
    let tree = work_in_copy(
        &host,
        "one",
        &[],
        "echo two > a; rm b; head -c 300000 /dev/zero > large",
    );
    let (ours, theirs) = (contents(host.workspace()), contents(&tree));
    host.shell("trap '' XFSZ; ulimit -f 100; ramekin apply")
        .run()
        .code(74);
    assert_eq!(contents(host.workspace()), ours);
    host.ramekin(["apply"]).run().success();
    assert_eq!(contents(host.workspace()), theirs);
}

#[test]
fn a_kill_before_each_git_command_is_recovered_from() {
    for step in 1.. {
        let host = prepared_here("seq 9 > a; echo b > b; git add .; git commit -qm Files");
        work_in_copy(
            &host,
            "one",
            &[],
            "sed -i 1s/1/agent/ a; rm b; mkdir b; touch b/c; git add -A; git commit -qm Agent; git tag v1",
        );
        sh(&host, "sed -i 9s/9/user/ a; git commit -qam User");
        let git = sh(&host, "command -v git");
        let killer = host.write_script(
            "../bin/git",
            &format!("echo >> ~/calls; [ $(wc -l < ~/calls) = {step} ] && kill -9 $PPID && exit\nexec {} \"$@\"", git.trim()),
        );
        let status = host.ramekin(["apply"]).run().status;
        if status != 137 {
            assert!(status == 0 && step > 10, "{status} at step {step}");
            break;
        }
        fs_err::remove_file(killer).unwrap();
        host.ramekin(["apply"]).run().success();
        assert_eq!(
            sh(
                &host,
                "git log --format=%s; git status --short --ignored; git tag; sed -n '1p;$p' a; ls b"
            ),
            "Agent\nUser\nFiles\nStart\nv1\nagent\nuser\nc\n",
            "step {step}"
        );
    }
}

#[test]
fn a_kill_among_the_renames_leaves_every_file_whole() {
    let host = prepared_here("for n in $(seq 1000 1600); do echo old > $n; done");
    let tree = work_in_copy(
        &host,
        "one",
        &[],
        "for file in 1*; do echo new > $file; done",
    );
    let theirs = contents(&tree);
    let mut apply = host.ramekin(["apply"]).spawn();
    while host.read("1000") == "old\n" {
        assert!(apply.is_running() || host.read("1000") == "new\n");
    }
    if apply.is_running() {
        apply.signal(Signal::KILL);
    }
    apply.wait();
    for n in 1000..=1600 {
        assert!(matches!(
            host.read(n.to_string()).as_str(),
            "old\n" | "new\n"
        ));
    }
    host.ramekin(["apply"]).run();
    assert_eq!(contents(host.workspace()), theirs);
}

#[test]
fn a_damaged_record_leads_to_its_work_and_blocks_no_other_copy() {
    let host = prepared_here("");
    let tree = work_in_copy(&host, "one", &[], "touch a");
    work_in_copy(&host, "two", &[], "touch b");
    fs_err::write(tree.with_file_name("record.json"), "").unwrap();
    host.ramekin(["apply"])
        .run()
        .code(74)
        .stderr_has("take any work from")
        .lacks("move it aside");
    host.ramekin(["apply", "two"])
        .run()
        .stdout_is("added     b\n");
    assert!(tree.join("a").exists());
}
