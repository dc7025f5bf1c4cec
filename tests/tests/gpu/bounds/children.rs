//! On a GPU a stop loses the process its device, so each launch that may stop needs a process of its own.

use std::process::{Child, Command, Stdio};

use device_repr_tests::gpu::Gpu;

const CASE: &str = "DEVICE_REPR_TEST_CASE";
const PASSED: &str = "the case has passed";
const AT_ONCE: usize = 8;
const MOST_FAILURES: usize = 20;

/// The error says what is wrong.
pub type Verdict = Result<(), String>;

pub fn check_all<T>(cases: &[T], check: impl Fn(&T) -> Verdict) {
    let failures =
        Vec::from_iter(cases.iter().filter_map(|case| check(case).err()).take(MOST_FAILURES));
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

/// Checks each of the `cases`. On a GPU the `scenario` that calls this runs again for each, as a child.
pub fn check_apart<T>(gpu: &Gpu, scenario: &str, cases: &[T], check: impl Fn(&T) -> Verdict) {
    if let Ok(index) = std::env::var(CASE) {
        check_all(&cases[index.parse().unwrap()..][..1], check);
        println!("{PASSED}");
        // The test would fail for its lost context.
        std::process::exit(0);
    }
    if gpu.is_simulated() {
        return check_all(cases, check);
    }
    let spawn = |index: &usize| {
        Command::new(std::env::current_exe().unwrap())
            .args(["--ignored", "--nocapture", &format!("real::{scenario}")])
            .env(CASE, index.to_string())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let mut failures = Vec::new();
    for indices in Vec::from_iter(0..cases.len()).chunks(AT_ONCE) {
        let children = Vec::from_iter(indices.iter().map(spawn));
        failures.extend(children.into_iter().filter_map(failure));
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn failure(child: Child) -> Option<String> {
    let output = child.wait_with_output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    (!output.status.success() || !text.contains(PASSED)).then_some(text)
}
