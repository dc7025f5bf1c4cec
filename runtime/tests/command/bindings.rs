//! What `device-repr bindings` compiles and includes.

use std::process::Command;
use std::{env, fs};

use super::stand_in::{project, script};
use crate::{DEVICE_REPR, outcome};

#[test]
fn two_files_of_one_name_are_not_included_as_one() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a", "b"] {
        let ptx = format!(".version 8.0\n.target sm_80\n.entry {name}() {{}}\n");
        fs::create_dir(folder.path().join(name)).unwrap();
        fs::write(folder.path().join(name).join("k.ptx"), ptx).unwrap();
    }
    let mut command = Command::new(DEVICE_REPR);
    command.args(["bindings", "a/k.ptx", "b/k.ptx"]).current_dir(&folder);
    assert_eq!(outcome(&mut command).0, 0);
    let (code, _, stderr) = outcome(command.args(["--include-from", "a"]));
    assert!(code == 2 && stderr.contains("`a/k.ptx` and `b/k.ptx` have one name"), "{stderr}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn only_a_build_for_this_machine_takes_the_architecture_of_its_gpu() {
    let folder = project();
    script(folder.path().join("bin/nvidia-smi"), "echo compute_cap; echo 8.9");
    let path = format!("{}/bin:{}", folder.path().display(), env::var("PATH").unwrap());
    let host = "x86_64-unknown-linux-gnu";
    let other = "aarch64-unknown-linux-gnu";
    for (target, named, chosen) in [(host, "", 89), (other, "", 75), (other, "87", 87)] {
        let mut command = Command::new(DEVICE_REPR);
        command.args(["bindings", "k.cu", "--", "-w", "-DVALUE=1"]).current_dir(&folder);
        // As cargo sets them for a build script.
        command.envs([("CARGO_CFG_TARGET_ARCH", ""), ("HOST", host), ("TARGET", target)]);
        let (_, module, stderr) =
            outcome(command.env("PATH", &path).env("CUDA_COMPUTE_CAP", named));
        assert!(module.contains(&format!(".target sm_{chosen}")), "{target}: {stderr}");
    }
}
