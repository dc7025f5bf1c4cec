//! Checks cases with ptxas, which says more than a driver does about text that it refuses.

use std::process::Command;

use crate::case::Case;

pub fn assemble(cases: &[Case]) {
    let folder = tempfile::tempdir().unwrap();
    let only = std::env::var("ORACLE_CASE").unwrap_or_default();
    let mut complaints = Vec::new();
    for case in cases.iter().filter(|case| case.name.contains(&only)) {
        std::fs::write(folder.path().join("case.ptx"), &case.ptx).unwrap();
        let mut ptxas = Command::new("ptxas");
        // It does not link, since a case may call a function that its module lacks.
        ptxas.args(["-arch=sm_90", "-O0", "--compile-only", "case.ptx"]).current_dir(&folder);
        let output = ptxas.output().expect("ptxas is on the path");
        if !output.status.success() {
            let messages = String::from_utf8_lossy(&output.stderr);
            let messages =
                messages.lines().take(8).map(|message| with_its_line(message, &case.ptx));
            complaints.push(format!("{}:\n{}", case.name, messages.collect::<String>()));
        }
    }
    assert!(complaints.is_empty(), "ptxas refuses:\n{}", complaints.concat());
}

/// A message of ptxas, followed by the line of `ptx` that it names.
fn with_its_line(message: &str, ptx: &str) -> String {
    let line = || {
        let number: usize = message.split_once("line ")?.1.split_once(';')?.0.parse().ok()?;
        ptx.lines().nth(number - 1)
    };
    format!("  {message}\n      {}\n", line().unwrap_or_default().trim())
}
