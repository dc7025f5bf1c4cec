//! Records a family on a GPU.
//!
//! A kernel that faults or hangs leaves its process without a usable device. So the cases run in a
//! child process, and when one ends early the next takes over at the first case without a line.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cudarc::driver::CudaContext;

use super::recording::{self, FAILED, Line};
use crate::case::Case;

/// Set in the child, to the number of its first case.
const FIRST_CASE: &str = "ORACLE_FIRST_CASE";
/// For one case, with its compilation.
const TIME_LIMIT: Duration = Duration::from_secs(10);

pub fn record(family: &str, cases: &[Case]) {
    let folder = recording::folder().expect("ORACLE_DIR names the folder to write to");
    let path = folder.join(family).with_extension("txt");
    if let Ok(first) = std::env::var(FIRST_CASE) {
        let file = File::options().append(true).open(path).unwrap();
        return run_cases(&folder, family, &cases[first.parse().unwrap()..], file);
    }

    fs::create_dir_all(folder.join(family)).unwrap();
    fs::write(&path, "").unwrap();
    let mut text = String::new();
    while let Some(next) = cases.get(text.lines().count()) {
        let test = format!("oracle::family::{family}::record");
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args([&test, "--exact", "--ignored", "--nocapture"]);
        let output = child.env(FIRST_CASE, text.lines().count().to_string()).output().unwrap();
        eprint!("{}", String::from_utf8_lossy(&output.stderr));
        let longer = fs::read_to_string(&path).unwrap();
        assert!(longer.len() > text.len(), "the device cannot be used, at `{}`", next.name);
        text = longer;
    }
    let failed = text.lines().map(Line::parse).filter(|line| line.result == FAILED).count();
    assert_eq!(failed, 0, "cases failed; the others are recorded");
}

/// Appends a line for each case, until the device is lost.
fn run_cases(folder: &Path, family: &str, cases: &[Case], mut file: File) {
    let context = CudaContext::new(0).unwrap();
    for case in cases {
        let (mut log, failure) = (file.try_clone().unwrap(), recording::line(case, FAILED));
        let (done, watch) = mpsc::channel::<()>();
        let name = case.name.clone();
        std::thread::spawn(move || {
            if watch.recv_timeout(TIME_LIMIT) == Err(RecvTimeoutError::Timeout) {
                eprintln!("{name}: it does not end");
                log.write_all(failure.as_bytes()).unwrap();
                std::process::exit(1);
            }
        });
        let output = case.run(&context);
        drop(done);

        let result = output.map_err(|error| format!("{:?}", error.0)).and_then(|output| {
            fs::write(recording::case_file(folder, family, case, "gpu"), &output).unwrap();
            recording::result(case, &output)
        });
        let line = recording::line(case, result.as_deref().unwrap_or(FAILED));
        file.write_all(line.as_bytes()).unwrap();
        if let Err(reason) = result {
            eprintln!("{}: {reason}", case.name);
            if context.synchronize().is_err() {
                return;
            }
        }
    }
}
