//! The command on cubins, fatbins and objects.

use crate::run;

#[test]
fn show_gives_all_architectures_or_that_of_one_device() {
    let (code, all, _) = run(&["show", "binary/typed.fatbin"]);
    assert!(code == 0 && all.starts_with("built for sm_80, sm_90"), "{all}");
    assert!(all.contains("only_old") && all.contains("only_new") && all.contains("float scale"));
    let old = run(&["show", "binary/typed.fatbin", "--arch", "sm_86"]).1;
    assert!(old.contains("only_old") && !old.contains("only_new"), "{old}");
    assert!(run(&["show", "binary/typed.fatbin", "--arch", "hopper"]).2.contains("such as sm_86"));
}

#[test]
fn lint_reads_binaries() {
    let (code, stdout, _) = run(&["lint", "binary/typed.fatbin", "binary/unlinked.o"]);
    assert!(code == 1 && stdout.contains("[architectures-disagree]"), "{stdout}");
}

#[test]
fn dry_run_takes_the_ptx_that_a_binary_embeds() {
    let launch =
        |file| run(&["dry-run", file, "affine", "--grid", "1", "--block", "8", "out:31", "_", "8"]);
    let (code, stdout, _) = launch("binary/typed.fatbin");
    assert!(code == 1 && stdout.contains("`y`") && stdout.contains("[out-of-bounds]"), "{stdout}");
    let (code, _, stderr) = launch("binary/sm_90.cubin");
    assert!(code == 2 && stderr.contains("a dry run needs PTX"), "{stderr}");
}
