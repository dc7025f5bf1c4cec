//! `device-repr nvcc`, beside nvcc itself.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use device_repr::{Evidence, Signatures};
use tempfile::TempDir;

use crate::{DEVICE_REPR, outcome};

const SOURCE: &str = r#"extern "C" __global__ void k(float* y) { int unused; *y = VALUE; }"#;

pub fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("k.cu"), SOURCE).unwrap();
    folder
}

fn stand_in(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = Command::new(DEVICE_REPR);
    command.arg("nvcc").args(arguments).current_dir(folder);
    command
}

pub fn script(path: PathBuf, body: &str) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
    fs::set_permissions(&path, Permissions::from_mode(0o755)).unwrap();
    path
}

pub fn evidence(file: impl AsRef<Path>) -> Evidence {
    Signatures::from_image(fs::read(file).unwrap()).unwrap().kernels()[0].evidence()
}

#[test]
fn the_real_nvcc_is_found_behind_links_and_scripts_and_gets_every_argument() {
    let folder = project();
    let real = script(folder.path().join("real/nvcc"), "printf '[%s]' \"$@\"; echo no >&2; exit 7");
    script(folder.path().join("script/nvcc"), "exec \"$STAND_IN\" nvcc \"$@\"");
    let link = folder.path().join("nvcc");
    symlink(DEVICE_REPR, &link).unwrap();
    let path =
        env::join_paths(["", "script", "real"].map(|name| folder.path().join(name))).unwrap();

    let mut named = stand_in(&folder, &[]);
    named.env("DEVICE_REPR_NVCC", &real).env("PATH", "");
    let mut launcher = stand_in(&folder, &[real.to_str().unwrap()]);
    launcher.env("PATH", "");
    let mut linked = Command::new(&link);
    linked.env("PATH", path).env("STAND_IN", DEVICE_REPR);
    for mut command in [named, launcher, linked] {
        command.args(["--help", "--", "a b", "$(x)"]);
        let expected = (7, "[--help][--][a b][$(x)]".to_owned(), "no\n".to_owned());
        assert_eq!(outcome(&mut command), expected, "{command:?}");
    }

    let (code, _, stderr) = outcome(stand_in(&folder, &[]).env_clear());
    assert!(code == 2 && stderr.contains("DEVICE_REPR_NVCC"), "{stderr}");
}

#[test]
fn a_named_nvcc_that_cannot_be_run_is_blamed_on_the_variable() {
    let folder = project();
    for name in ["absent", "k.cu"] {
        let mut command = stand_in(&folder, &["-ptx", "k.cu"]);
        let (code, _, stderr) = outcome(command.env("DEVICE_REPR_NVCC", folder.path().join(name)));
        assert!(code == 2 && stderr.contains("DEVICE_REPR_NVCC names it"), "{stderr}");
        assert!(!stderr.contains("PATH"), "{stderr}");
    }
}

#[test]
fn a_compiler_that_lists_no_steps_builds_as_ever_and_is_reported() {
    let folder = project();
    let silent = script(folder.path().join("nvcc"), "[ \"$1\" = --dryrun ] || echo built");
    let (code, stdout, stderr) =
        outcome(&mut stand_in(&folder, &[silent.to_str().unwrap(), "k.cu"]));
    assert!(code == 0 && stdout == "built\n" && stderr.contains("lists no steps"), "{stderr}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn messages_and_exit_status_are_those_of_nvcc() {
    let cases: [&[&str]; 6] = [
        &["--version"],
        &["--no-such-option", "k.cu"],
        &["-cubin", "k.cu", "-o"],
        &["-cubin", "k.cu"],
        &["-cubin", "k.cu", "-DVALUE=1"],
        &["-M", "k.cu"],
    ];
    let folder = project();
    for arguments in cases {
        let theirs = outcome(Command::new("nvcc").args(arguments).current_dir(&folder));
        assert_eq!(outcome(&mut stand_in(&folder, arguments)), theirs, "{arguments:?}");
    }
    assert_eq!(evidence(folder.path().join("k.cubin")), Evidence::Typed);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn typed_ptx_goes_to_standard_output_and_on_into_a_fatbin() {
    let folder = project();
    let (_, ptx, _) = outcome(&mut stand_in(&folder, &["-ptx", "-DVALUE=1", "k.cu", "-o", "-"]));
    fs::write(folder.path().join("my k.ptx"), ptx).unwrap();
    let fatbin = outcome(&mut stand_in(&folder, &["-fatbin", "my k.ptx"]));
    assert_eq!(fatbin, (0, String::new(), String::new()));
    assert_eq!(evidence(folder.path().join("my k.fatbin")), Evidence::Typed);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn what_cannot_be_typed_is_built_and_reported() {
    let cases: [(&[&str], &str, &str); 2] = [
        (&["-dc", "-dlto"], "k.o", "link-time optimisation"),
        (&["-lib", "-o", "k.a"], "k.a", "cannot be repeated"),
    ];
    for (arguments, product, cause) in cases {
        let folder = project();
        let (code, _, stderr) =
            outcome(stand_in(&folder, arguments).args(["-w", "-DVALUE=1", "k.cu"]));
        assert!(
            code == 0 && stderr.contains("without types") && stderr.contains(cause),
            "{stderr}"
        );
        assert_eq!(evidence(folder.path().join(product)), Evidence::Plain);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn when_a_repeated_step_fails_the_output_of_nvcc_is_put_back() {
    let folder = project();
    // A host compiler that makes an object once, and the second time ruins it.
    let once = "case \" $* \" in *' -o k.o '*) mkdir ran || { : >k.o; exit 1; } ;; esac\n\
                exec gcc \"$@\"";
    let compiler = script(folder.path().join("bin/gcc-once"), once);
    let arguments = ["-c", "-w", "-DVALUE=1", "k.cu", "-ccbin", compiler.to_str().unwrap()];
    let (code, _, stderr) = outcome(&mut stand_in(&folder, &arguments));
    assert!(code == 0 && stderr.contains("`k.o` is built without types"), "{stderr}");
    assert_eq!(evidence(folder.path().join("k.o")), Evidence::Plain);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_failed_debug_build_costs_only_the_types() {
    let folder = project();
    // An nvcc that lists a cicc which does not exist. Only the debug build runs what is listed.
    let misleading = "case \"$*\" in *--dryrun*) ;; *) exec nvcc \"$@\" ;; esac\n\
                      nvcc \"$@\" 2>&1 | sed 's|CICC_PATH=|&/absent|'";
    let nvcc = script(folder.path().join("bin/nvcc"), misleading);
    for (kind, product) in [("-ptx", "k.ptx"), ("-c", "k.o")] {
        let stderr = build(&mut stand_in(&folder, &[nvcc.to_str().unwrap(), kind])).1;
        assert!(stderr.contains("without types: the debug build"), "{stderr}");
        assert_eq!(evidence(folder.path().join(product)), Evidence::Plain);
    }
}

/// Builds `k.cu`, which must succeed, and returns the standard output and the standard error.
fn build(command: &mut Command) -> (String, String) {
    let (code, stdout, stderr) = outcome(command.args(["-w", "-DVALUE=1", "k.cu"]));
    assert_eq!(code, 0, "{command:?}: {stderr}");
    (stdout, stderr)
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn ptx_that_becomes_no_cubin_is_typed_too() {
    let cases = [
        ("-ptx -arch=sm_90a", "k.ptx"),
        ("-c -arch=sm_90a", "k.o"),
        (
            "-fatbin -t2 -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=compute_90",
            "k.fatbin",
        ),
    ];
    for (arguments, product) in cases {
        let folder = project();
        assert_eq!(build(stand_in(&folder, &[]).args(arguments.split(' '))).1, "", "{arguments}");
        let image = fs::read(folder.path().join(product)).unwrap();
        for device in [(9, 0), (12, 0)] {
            let signatures = Signatures::from_image_for(&image, device).unwrap();
            assert_eq!(signatures.kernels()[0].evidence(), Evidence::Typed, "{arguments}");
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn preprocessed_host_code_embeds_the_types() {
    let folder = project();
    assert_eq!(build(&mut stand_in(&folder, &["-cuda", "-o", "k.ii"])).1, "");
    assert_eq!(outcome(Command::new("g++").args(["-c", "k.ii"]).current_dir(&folder)).0, 0);
    assert_eq!(evidence(folder.path().join("k.o")), Evidence::Typed);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn what_the_shell_of_nvcc_expands_stays_expanded() {
    let folder = project();
    let link =
        "-shared -Xcompiler -fPIC -cudart none --cudadevrt none -o k.so -Xlinker -rpath,~/lib";
    let stderr = build(stand_in(&folder, &[]).args(link.split(' ')).env("HOME", "/my-home")).1;
    assert!(stderr.contains("for a shell to expand"), "{stderr}");
    let library = fs::read(folder.path().join("k.so")).unwrap();
    assert!(String::from_utf8_lossy(&library).contains("/my-home/lib"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn ptx_under_an_odd_name_is_typed_or_reported() {
    let folder = project();
    for name in [&b"caf\xe9.ptx"[..], b"two\nlines.ptx"].map(OsStr::from_bytes) {
        assert_eq!(build(stand_in(&folder, &["-ptx", "-o"]).arg(name)).1, "", "{name:?}");
        assert_eq!(evidence(folder.path().join(name)), Evidence::Typed, "{name:?}");
    }
    let stderr = build(&mut stand_in(&folder, &["-ptx", "-o", "k$unset.ptx"])).1;
    assert!(stderr.contains("cannot be read back"), "{stderr}");
    assert_eq!(evidence(folder.path().join("k.ptx")), Evidence::Plain);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_table_of_timings_has_one_row_for_each_step() {
    let folder = project();
    assert_eq!(build(&mut stand_in(&folder, &["-cubin", "--time", "times.csv"])).1, "");
    let table = fs::read_to_string(folder.path().join("times.csv")).unwrap();
    assert_eq!(table.matches(", ptxas ,").count(), 1, "{table}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_option_that_moves_the_intermediate_files_is_named_and_leaves_none() {
    for (flags, cause) in [("-objtemp", "`-objtemp`"), ("--keep-dir .", "`--keep-dir`")] {
        let folder = project();
        let stderr = build(stand_in(&folder, &["-c"]).env("NVCC_APPEND_FLAGS", flags)).1;
        assert!(stderr.lines().count() == 1 && stderr.contains(cause), "{stderr}");
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "{flags}");
    }
}
