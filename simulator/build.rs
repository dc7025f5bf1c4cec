//! Compiles the small shared libraries that take the place of NVIDIA's, for the crate to embed.
//!
//! A failure is not fatal here, since `cargo check` for another platform has no linker. It is kept for
//! `start` to return.

#[allow(dead_code)]
#[path = "src/libraries/list.rs"]
mod list;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use list::{LIBRARIES, Library};

fn main() -> io::Result<()> {
    // Cargo sees by itself when what this script includes has changed.
    println!("cargo::rerun-if-changed=build.rs");
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    let files = LIBRARIES.iter().enumerate().map(|(position, library)| {
        let file = compile(position, library, &folder)?;
        Ok(format!("include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{file}\")),"))
    });
    let expression = match files.collect::<io::Result<String>>() {
        Ok(files) => format!("Ok(&[{files}])"),
        Err(error) => format!("Err({:?})", error.to_string()),
    };
    fs::write(folder.join("libraries.rs"), expression)
}

/// Returns the name of the file that it has made in `folder`.
fn compile(position: usize, library: &Library, folder: &Path) -> io::Result<String> {
    let source = folder.join(format!("{}.rs", library.name));
    fs::write(&source, source_of(position, library))?;

    let variable = |name| env::var(name).unwrap_or_default();
    let mut rustc = Command::new(env::var_os("RUSTC").expect("Cargo sets it"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    if let Ok(linker) = env::var("RUSTC_LINKER") {
        rustc.arg(format!("-Clinker={linker}"));
    }
    // Once it is loaded, the system answers every request for its name with it. Windows goes by the
    // name of the file, and the others by a name within it.
    let file = if variable("CARGO_CFG_TARGET_OS") == "windows" {
        format!("{}.dll", library.name)
    } else if variable("CARGO_CFG_TARGET_VENDOR") == "apple" {
        rustc.arg(format!("-Clink-arg=-Wl,-install_name,lib{}.dylib", library.name));
        format!("lib{}.dylib", library.name)
    } else {
        rustc.arg(format!("-Clink-arg=-Wl,-soname,lib{}.so", library.name));
        format!("lib{}.so", library.name)
    };
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--cap-lints=allow"]);
    rustc.args(["-Copt-level=1", "-Cstrip=symbols", "--target", &variable("TARGET")]);
    let output = rustc.arg(source).arg("-o").arg(folder.join(&file)).output()?;
    if !output.status.success() {
        return Err(io::Error::other(String::from_utf8_lossy(&output.stderr)));
    }
    Ok(file)
}

fn source_of(position: usize, library: &Library) -> String {
    let mut source = include_str!("src/libraries/forwarder.rs").to_owned();
    source += &format!("const LIBRARY: usize = {position};\n");
    source += &format!("const REFUSAL: u32 = {};\n", library.refusal);
    for (call, (name, parameters)) in library.calls().enumerate() {
        let words: String = (0..parameters).map(|at| format!(" word_{at}")).collect();
        source += &format!("forward!({call} {name}{words});\n");
    }
    source
}
