//! Standard input and output, many files, and writes that fail.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{DEVICE_REPR, outcome, run};

fn kernels() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/kernels")
}

#[test]
fn a_dash_is_standard_input_or_output() {
    let cases: [&[&str]; 4] = [
        &["show", "FILE"],
        &["lint", "FILE"],
        &["annotate", "FILE", "library.debug.ptx", "-o", "-"],
        &["dry-run", "FILE", "reduce", "--grid", "1", "--block", "1", "out:4"],
    ];
    for arguments in cases {
        let with =
            |file| arguments.iter().map(move |&word| if word == "FILE" { file } else { word });
        let input = File::open(kernels().join("library.plain.ptx")).unwrap();
        let piped =
            outcome(Command::new(DEVICE_REPR).args(with("-")).current_dir(kernels()).stdin(input));
        assert_eq!(piped, run(&Vec::from_iter(with("library.plain.ptx"))));
        assert!(!piped.1.is_empty() && piped.2.is_empty(), "{piped:?}");
    }
    assert!(run(&["annotate", "-", "-", "-o", "-"]).2.contains("given twice"));
    assert!(run(&["show", "-"]).2.contains("standard input: "));
}

#[test]
fn lint_names_each_file_and_goes_on_after_a_bad_one() {
    let (code, stdout, stderr) =
        run(&["lint", "absent.ptx", "library.plain.ptx", "cases.plain.ptx"]);
    assert!(code == 2 && stderr.starts_with("error: absent.ptx: "), "{stderr}");
    assert!(stdout.starts_with("library.plain.ptx: ") && stdout.contains("[warpid-read]"));
    assert_eq!(run(&["lint", "library.plain.ptx", "cases.plain.ptx"]), (1, stdout, String::new()));
}

#[test]
fn show_leaves_out_the_empty_objects_of_cudas_headers_unless_asked() {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/symbols.ptx");
    let ptx = ".version 8.0
        .global .b8 _ZN27_INTERNAL_7fca5287_4_a_cu_k6thrust3seqE[1];
        .global .b8 _ZN4mine4flagE[1];";
    fs::write(file, ptx).unwrap();
    let (shown, all) = (run(&["show", file]).1, run(&["show", "--all", file]).1);
    assert!(shown.contains("mine::flag") && !shown.contains("thrust") && shown.contains("--all"));
    assert!(all.contains("mine::flag") && all.contains(" thrust::seq"), "{all}");
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let (file, old) =
        (folder.path().join("k.ptx"), fs::read(kernels().join("library.plain.ptx")).unwrap());
    fs::write(&file, &old).unwrap();
    // A limit on the size of files fails a write as a full disk does.
    let mut limited = Command::new("sh");
    limited.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$@\"", "sh", DEVICE_REPR, "annotate"]);
    limited.arg(&file).arg(kernels().join("library.debug.ptx")).arg("-o").arg(&file);
    let (code, _, stderr) = outcome(&mut limited);
    assert!(code == 2 && stderr.contains("k.ptx: "), "{stderr}");
    assert_eq!(fs::read(&file).unwrap(), old);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_write_keeps_links_permissions_and_devices() {
    let folder = tempfile::tempdir().unwrap();
    let [file, link] = ["k.ptx", "link.ptx"].map(|name| folder.path().join(name));
    fs::write(&file, "").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink("k.ptx", &link).unwrap();
    let annotate = |out| run(&["annotate", "library.plain.ptx", "library.debug.ptx", "-o", out]);
    assert_eq!(annotate(link.to_str().unwrap()).0, 0);
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(annotate("/dev/stdout").1, fs::read_to_string(&file).unwrap());
}

#[test]
fn an_open_file_is_written_in_place() {
    let folder = tempfile::tempdir().unwrap();
    let annotate = ["annotate", "library.plain.ptx", "library.debug.ptx", "-o"];
    let expected = run(&[&annotate[..], &["-"]].concat()).1;
    for name in ["/dev/stdout", "/dev/fd/1"] {
        let open = File::create(folder.path().join("out")).unwrap();
        let mut command = Command::new(DEVICE_REPR);
        command.args(annotate).arg(name).current_dir(kernels()).stdout(open.try_clone().unwrap());
        assert_eq!(outcome(&mut command).0, 0);
        assert_eq!(open.metadata().unwrap().len(), expected.len() as u64, "{name}");
    }
}

#[test]
fn a_cubin_whose_sections_are_lost_is_damaged_and_not_empty() {
    let mut cubin = fs::read(kernels().join("binary/sm_90.cubin")).unwrap();
    let section_table = u64::from_le_bytes(cubin[0x28..0x30].try_into().unwrap());
    cubin[section_table as usize..].fill(0);
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/no-sections.cubin");
    fs::write(file, cubin).unwrap();
    let (code, _, stderr) = run(&["lint", file]);
    assert!(code == 2 && stderr.contains("the cubin is damaged"), "{stderr}");
}

#[test]
fn input_without_an_end_is_refused_at_the_limit() {
    let (code, _, stderr) = run(&["show", "/dev/zero"]);
    assert!(code == 2 && stderr.contains("bytes of PTX"), "{stderr}");
}
