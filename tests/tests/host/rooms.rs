//! The library's folders import from each other in one direction, and only one calls the driver.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may import from those before it.
const ROOMS: [&str; 8] =
    ["model", "image", "argument", "check", "dry_run", "generate", "toolchain", "cuda"];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../runtime/src")
}

fn rust_files(folder: &Path, files: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            rust_files(&path, files);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            files.push(path);
        }
    }
}

/// Each file of `room`, with its code less the comments and the unit tests.
fn code_of(room: &str) -> Vec<(PathBuf, String)> {
    let (folder, mut files) = (source_folder().join(room), Vec::new());
    if folder.exists() {
        rust_files(&folder, &mut files);
    }
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
        let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
        let mut code = lines.collect::<Vec<_>>().join("\n");
        // These paths are for a user's crate: in a macro, in a message, and in generated code.
        for for_users in ["$crate::", "`crate::", "\"device_repr::cudarc::driver::sys"] {
            code = code.replace(for_users, "");
        }
        (path, code)
    };
    files.into_iter().map(read).collect()
}

#[test]
fn every_folder_is_a_room() {
    for entry in fs::read_dir(source_folder()).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let is_known = ROOMS.contains(&&*name)
            || ["bin", "error.rs", "lib.rs", "warning.rs"].contains(&&*name);
        assert!(is_known, "give `{name}` a place among the rooms");
    }
}

#[test]
fn a_room_imports_only_from_those_before_it() {
    for (position, room) in ROOMS.iter().enumerate() {
        for (path, code) in code_of(room) {
            for rest in code.split("crate::").skip(1) {
                let word = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                let is_allowed =
                    ["error", "warning"].contains(&word) || ROOMS[..=position].contains(&word);
                assert!(is_allowed, "{} names `crate::{word}`", path.display());
            }
            // A chain of `super` must not climb out of the room either.
            let inside = path.strip_prefix(source_folder().join(room)).unwrap();
            let depth = inside.components().count() - usize::from(inside.ends_with("mod.rs"));
            let escape = format!("\nuse {}", "super::".repeat(depth + 1));
            assert!(!code.contains(&escape), "{} imports from outside its room", path.display());
        }
    }
}

#[test]
fn only_the_last_room_calls_the_driver() {
    const CALLS: [&str; 6] = [
        "driver::sys",
        "driver::result",
        "sys::cu",
        ".device_ptr",
        ".bind_to_thread",
        ".launch_builder",
    ];
    let (last, others) = ROOMS.split_last().unwrap();
    assert!(code_of(last).iter().any(|(_, code)| CALLS.iter().any(|call| code.contains(call))));
    for (path, code) in others.iter().flat_map(|room| code_of(room)) {
        for call in CALLS {
            assert!(!code.contains(call), "{} has `{call}`", path.display());
        }
    }
}
