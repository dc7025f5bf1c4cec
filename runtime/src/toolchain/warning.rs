//! Where the compilers' warnings go, and ours about a build.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

pub(super) fn is_build_script() -> bool {
    // Cargo sets this for build scripts only.
    std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some()
}

pub(super) fn warn(messages: &str) {
    /// What this run of a build script has said. Several of its modules may share a file.
    static GIVEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

    if is_build_script() {
        if GIVEN.lock().unwrap_or_else(PoisonError::into_inner).insert(messages.to_owned()) {
            messages.lines().for_each(|line| println!("cargo:warning={line}"));
        }
    } else if !messages.is_empty() {
        crate::warning::warn(messages);
    }
}
