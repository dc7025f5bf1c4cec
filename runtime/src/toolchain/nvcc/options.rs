//! All the options of an nvcc command: its own, the environment's, and those in options files.

use std::fs;
use std::path::PathBuf;

use super::invocation::Invocation;

/// The environment variables from which nvcc takes options.
pub(super) const VARIABLES: [&str; 2] = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"];

pub(in crate::toolchain) struct Options {
    /// In no useful order, and with `-name=value` as two words.
    words: Vec<String>,
    /// The options files, which may name one another.
    pub(super) files: Vec<PathBuf>,
}

impl Options {
    pub fn of(invocation: &Invocation) -> Self {
        let mut options = Self { words: Vec::new(), files: Vec::new() };
        options.add(invocation, invocation.arguments().map(String::from).collect());
        for text in VARIABLES.into_iter().filter_map(|name| invocation.variable(name)) {
            options.add(invocation, split(&text.to_string_lossy()));
        }
        options
    }

    fn add(&mut self, invocation: &Invocation, given: Vec<String>) {
        let parts = given.iter().flat_map(|word| match word.split_once('=') {
            Some((name, value)) if word.starts_with('-') => vec![name, value],
            _ => vec![word.as_str()],
        });
        let parts: Vec<_> = parts.map(str::to_owned).collect();
        for pair in parts.windows(2).filter(|pair| matches!(&*pair[0], "--options-file" | "-optf"))
        {
            for file in pair[1].split(',').map(|file| invocation.locate(file)) {
                // A pipe can be read only once. nvcc itself reports a file that is missing.
                if file.is_file() && !self.files.contains(&file) {
                    let text = fs::read(&file).unwrap_or_default();
                    self.files.push(file);
                    self.add(invocation, split(&String::from_utf8_lossy(&text)));
                }
            }
        }
        self.words.extend(parts);
    }

    #[cfg_attr(not(feature = "bindings"), expect(dead_code))]
    pub fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.contains(&word.as_str()))
    }

    /// Whether `text` is anywhere in them, as it may be in a list for another tool.
    #[cfg_attr(not(feature = "bindings"), expect(dead_code))]
    pub fn mention(&self, text: &str) -> bool {
        self.words.iter().any(|word| word.contains(text))
    }
}

/// The words of `text`, as nvcc reads them: only double quotes keep spaces within a word.
fn split(text: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = text.split(|c: char| {
        is_quoted ^= c == '"';
        c.is_whitespace() && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}
