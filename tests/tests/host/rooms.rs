//! The library's rooms import from each other in one direction, and only the last calls the driver.

use std::fs;
use std::path::{Path, PathBuf};

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../runtime/src");

/// The folders and files of `SOURCE`. Each may import from those before it.
const ROOMS: &[&str] = &[
    "report",
    "error",
    "warning",
    "system",
    "model",
    "image",
    "argument",
    "check",
    "dry_run",
    "bounds",
    "generate",
    "toolchain",
    "cuda",
];

const DRIVER_CALLS: &[&str] = &[
    "driver::sys",
    "driver::result",
    "sys::cu",
    ".device_ptr",
    ".bind_to_thread",
    ".launch_builder",
];

/// These paths are for a user's crate: in a macro, in a message, and in generated code.
const FOR_USERS: &[&str] = &["$crate::", "`crate::", "device_repr::cudarc::driver::sys"];

fn rust_files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(folder) => folder.flat_map(|entry| rust_files(entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|end| end == "rs").then_some(path)),
    }
}

/// The file less its comments, its unit tests and what is `FOR_USERS`.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|&line| line != "mod tests {");
    let code = Vec::from_iter(lines.filter(|line| !line.trim_start().starts_with("//"))).join("\n");
    FOR_USERS.iter().fold(code, |code, path| code.replace(path, ""))
}

#[test]
fn imports_go_one_way_and_only_the_last_room_calls_the_driver() {
    for file in rust_files(SOURCE.into()) {
        let (path, code) = (file.strip_prefix(SOURCE).unwrap().with_extension(""), code(&file));
        if path.starts_with("bin") || path.starts_with("lib") {
            continue;
        }
        let room = ROOMS.iter().position(|room| path.starts_with(room));
        let room = room.unwrap_or_else(|| panic!("give {path:?} a place among the rooms"));

        let depth = path.iter().filter(|&part| part != "mod").count();
        let from_root = format!("\nuse {}", "super::".repeat(depth));
        for rest in code.replace(&from_root, "crate::").split("crate::").skip(1) {
            let name = rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            assert!(ROOMS[..=room].contains(&name), "{path:?} names `crate::{name}`");
        }
        let call = DRIVER_CALLS.iter().find(|call| code.contains(**call));
        assert!(call.is_none() || ROOMS[room] == "cuda", "{path:?} has {call:?}");
    }
}
