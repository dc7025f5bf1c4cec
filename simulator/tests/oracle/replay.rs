//! Runs a family on the simulator, and compares it with its recording.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;

use super::recording::{self, FAILED, Line};
use crate::case::{Case, Outcome};

pub fn replay(family: &str, cases: &[Case]) {
    let names: HashSet<&str> = cases.iter().map(|case| case.name.as_str()).collect();
    assert_eq!(names.len(), cases.len(), "two cases have one name");

    let recordings = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracle/recordings");
    // Without a recording the cases still run, so that their faults are seen before a GPU is used.
    let text =
        fs::read_to_string(recordings.join(family).with_extension("txt")).unwrap_or_default();
    let lines: HashMap<&str, Line> =
        text.lines().map(Line::parse).map(|line| (line.name, line)).collect();

    let only = std::env::var("ORACLE_CASE").unwrap_or_default();
    let mut failures = Vec::new();
    for case in cases.iter().filter(|case| case.name.contains(&only)) {
        if let Err(reason) = check(family, case, lines.get(case.name.as_str())) {
            failures.push(format!("{}: {reason}", case.name));
        }
    }
    let gone = lines.keys().filter(|name| !names.contains(*name));
    failures.extend(gone.map(|name| format!("{name}: it is recorded, and is no longer a case")));
    let (count, list) = (failures.len(), failures.join("\n"));
    assert!(failures.is_empty(), "{count} of {} cases fail:\n{list}", cases.len());
}

fn check(family: &str, case: &Case, line: Option<&Line>) -> Result<(), String> {
    let Outcome { output, faults } = case.simulate();
    if let Some(fault) = faults.first() {
        return Err(fault.to_string());
    }
    let output = output.map_err(|error| format!("{:?}", error.0))?;
    let result = recording::result(case, &output)?;
    let line = line.ok_or("it is not recorded; record the family on a GPU")?;
    if line.case != recording::case_hash(case) {
        return Err("it has changed since it was recorded; record the family again".to_owned());
    }
    if line.result == FAILED {
        return Err("it failed on the GPU".to_owned());
    }
    if line.result != result {
        let words = differing_words(family, case, &output).unwrap_or_default();
        return Err(format!("the output is not the GPU's{words}"));
    }
    Ok(())
}

/// Lists the first words that differ, if the GPU's whole output is at hand.
fn differing_words(family: &str, case: &Case, output: &[u8]) -> Option<String> {
    let folder = recording::folder()?;
    let file = |extension| recording::case_file(&folder, family, case, extension);
    let expected = fs::read(file("gpu")).ok()?;
    fs::write(file("simulator"), output).unwrap();
    fs::write(file("input"), &case.input).unwrap();
    fs::write(file("ptx"), &case.ptx).unwrap();

    let hex = |word: &[u8]| word.iter().rev().map(|byte| format!("{byte:02x}")).collect::<String>();
    let words = expected.chunks(4).zip(output.chunks(4)).enumerate();
    let words: Vec<_> = words.filter(|(_, (gpu, ours))| gpu != ours).collect();
    let mut text = format!(" in {} words; see {}", words.len(), file("*").display());
    for (at, (gpu, ours)) in words.iter().take(6) {
        text += &format!("\n    word {at}: {} on the GPU, {} here", hex(gpu), hex(ours));
    }
    Some(text)
}
