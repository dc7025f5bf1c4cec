//! `device-repr nvcc`, ended by a signal at each stage of its work.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;

use device_repr::Evidence;
use tempfile::TempDir;

use super::stand_in::{evidence, project, script};
use crate::DEVICE_REPR;

/// A host compiler that waits at the stage `$STAGE` for as long as the file `control/hold` exists.
const HOST_COMPILER: &str = r#"
stage() {
    [ "$1" = "$STAGE" ] || return 0
    : >"$TMPDIR/of-the-host-compiler"
    echo $$ >control/pid && mv control/pid control/waiting
    while [ -e control/hold ]; do sleep 0.05; done
}
case " $* " in
    *' -o k.o '*) if mkdir control/ran 2>/dev/null; then run=first; else run=second; fi ;;
    *' k.cu '*) run=preprocessor ;;
    *) run=probe ;;
esac
stage "before $run" && gcc "$@" && stage "after $run"
"#;

/// Starts a build of `k.o` after the shell command `setup`, and waits until it is at `stage`.
fn held_at(stage: &str, setup: &str) -> (TempDir, Child) {
    let folder = project();
    let compiler = script(folder.path().join("control/gcc-held"), HOST_COMPILER);
    fs::write(folder.path().join("control/hold"), "").unwrap();
    fs::create_dir(folder.path().join("tmp")).unwrap();
    // Under `nohup`, or in a script's background, the build would inherit signals that are ignored.
    let mut command = Command::new("env");
    command.args([
        "--default-signal",
        "sh",
        "-c",
        &format!("{setup}\nexec \"$@\""),
        "sh",
        DEVICE_REPR,
    ]);
    command.args(["nvcc", "-c", "-w", "-DVALUE=1", "k.cu", "-ccbin"]).arg(compiler);
    command.args(["-MD", "-MF", "k's headers.d"]);
    command.env("STAGE", stage).env("TMPDIR", folder.path().join("tmp"));
    let mut build = command.current_dir(&folder).process_group(0).spawn().unwrap();
    while !folder.path().join("control/waiting").exists() {
        assert_eq!(build.try_wait().unwrap(), None, "{stage}");
        std::thread::sleep(Duration::from_millis(10));
    }
    (folder, build)
}

/// `target` is a process, or with a minus its whole group, as for Ctrl-C.
fn send(signal: i32, target: &str) {
    let kill = format!("kill -{signal} {target}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).unwrap();
    let mut names = Vec::from_iter(entries.map(|e| e.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_interrupted_build_leaves_no_output_no_temporary_file_and_no_compiler() {
    let cases = [
        // nvcc probes the host compiler even when it only lists its steps.
        ("after probe", 15, ""),
        ("after preprocessor", 15, ""),
        ("before first", 1, ""),
        ("after first", 15, "-"),
        ("before second", 15, ""),
        ("after second", 2, "-"),
    ];
    for (stage, signal, group) in cases {
        let (folder, mut build) = held_at(stage, "");
        send(signal, &format!("{group}{}", build.id()));
        assert_eq!(build.wait().unwrap().signal(), Some(signal), "{stage}");
        assert_eq!(names(folder.path()), ["control", "k.cu", "tmp"], "{stage}");
        assert_eq!(names(&folder.path().join("tmp")), [""; 0], "{stage}");
        let compiler = fs::read_to_string(folder.path().join("control/waiting")).unwrap();
        assert!(!Path::new("/proc").join(compiler.trim()).exists(), "{stage}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_earlier_output_stays_with_its_dependencies_if_nvcc_has_not_touched_it() {
    let (folder, mut build) = held_at("before first", "echo earlier >k.o");
    send(15, &build.id().to_string());
    build.wait().unwrap();
    assert_eq!(fs::read_to_string(folder.path().join("k.o")).unwrap(), "earlier\n");
    assert!(fs::read_to_string(folder.path().join("k's headers.d")).unwrap().contains("k.cu"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_output_without_types_looks_out_of_date_after_a_kill() {
    let (folder, mut build) = held_at("before second", "");
    send(9, &format!("-{}", build.id()));
    build.wait().unwrap();
    let date = |name| fs::metadata(folder.path().join(name)).unwrap().modified().unwrap();
    assert!(date("k.o") < date("k.cu"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_signal_that_is_ignored_interrupts_nothing() {
    let (folder, mut build) = held_at("before first", "trap '' HUP");
    send(1, &build.id().to_string());
    fs::remove_file(folder.path().join("control/hold")).unwrap();
    assert!(build.wait().unwrap().success());
    assert_eq!(evidence(folder.path().join("k.o")), Evidence::Typed);
    assert_eq!(names(&folder.path().join("tmp")), [""; 0]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_process_that_the_build_did_not_start_is_left_alone() {
    let wait_then_write = "(while [ -e control/hold ]; do sleep 0.05; done; : >control/alive) &";
    let (folder, mut build) = held_at("before first", wait_then_write);
    send(15, &build.id().to_string());
    assert_eq!(build.wait().unwrap().signal(), Some(15));
    fs::remove_file(folder.path().join("control/hold")).unwrap();
    let has_written = || {
        std::thread::sleep(Duration::from_millis(50));
        folder.path().join("control/alive").exists()
    };
    assert!((0..600).any(|_| has_written()));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_build_ends_though_its_parent_ignored_the_end_of_children() {
    let mut command = Command::new("timeout");
    command.args([
        "-sKILL",
        "120",
        "env",
        "--ignore-signal=CHLD",
        DEVICE_REPR,
        "nvcc",
        "--version",
    ]);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
