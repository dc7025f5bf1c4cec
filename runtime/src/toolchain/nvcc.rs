//! Typed PTX from a project's own nvcc command.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use crate::error::{Error, Result};

const OUTPUT: [&str; 2] = ["-o", "--output-file"];

/// What we set ourselves: the kind of output, and the list of dependencies.
const OURS: [&str; 16] = [
    "-ptx",
    "--ptx",
    "-c",
    "--compile",
    "-cubin",
    "--cubin",
    "-fatbin",
    "--fatbin",
    "-MD",
    "-MMD",
    "-MF",
    "--dependency-output",
    "--generate-dependencies-with-compile",
    "--generate-nonsystem-dependencies-with-compile",
    "-o",
    "--output-file",
];

/// Runs an nvcc command for one `.cu` file, and returns optimised PTX with its types attached.
///
/// The command's program, flags, environment and folder are kept, and it is made to write PTX. If
/// it has `-ptx -o FILE`, the result is written there too. In a build script, cargo is told to run
/// again when the source or a header that it includes changes, and is given nvcc's warnings.
///
/// ```no_run
/// # use std::{path::Path, process::Command};
/// let out = Path::new(&std::env::var("OUT_DIR")?).join("step.ptx");
/// let mut nvcc = Command::new("nvcc");
/// nvcc.args(["-ptx", "-arch=sm_80", "src/step.cu", "-o"]).arg(out);
/// device_repr::toolchain::nvcc(&nvcc)?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If nvcc cannot be run, or with its messages if it fails.
pub fn nvcc(command: &Command) -> Result<String> {
    let scratch =
        tempfile::tempdir().map_err(|error| failed("no temporary folder can be made", &error))?;
    let arguments: Vec<_> = command.get_args().collect();
    let ptx = super::typed(|is_twin| build(command, arguments.clone(), scratch.path(), is_twin))?;
    let writes_ptx = arguments.iter().any(|&argument| argument == "-ptx" || argument == "--ptx");
    if let Some(output) = output(&arguments).filter(|output| writes_ptx && output != "-") {
        let path = in_folder(command, &output);
        fs::write(&path, &ptx)
            .map_err(|error| failed(&format!("`{}` cannot be written", path.display()), &error))?;
    }
    Ok(ptx)
}

fn build(
    original: &Command,
    arguments: Vec<&OsStr>,
    scratch: &Path,
    is_twin: bool,
) -> Result<Vec<u8>> {
    let is_dropped = |option: &str| {
        OURS.contains(&option.split('=').next().unwrap_or(option))
            || is_twin && super::hinders_twin(option)
    };
    let (ptx, rules) = (scratch.join(format!("{is_twin}.ptx")), scratch.join("rules.d"));
    let mut command = Command::new(original.get_program());
    command.args(super::without(arguments, is_dropped)).args(["-ptx", "-o"]).arg(&ptx);
    match is_twin {
        true => command.arg("-G"),
        false => command.args(["-MMD", "-MT", "ptx", "-MF"]).arg(&rules),
    };
    for (name, value) in original.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command.current_dir(original.get_current_dir().unwrap_or(Path::new(".")));

    let program = Path::new(original.get_program()).display();
    let output = command.output().map_err(|error| Error::Compiler {
        problem: format!("`{program}` cannot be run ({error}); install the CUDA toolkit, and put nvcc on the PATH"),
    })?;
    let messages = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    if !output.status.success() {
        let which = if is_twin { " with `-G`" } else { "" };
        let problem =
            format!("`{program}` failed{which} ({}):\n{}", output.status, messages.trim_end());
        return Err(Error::Compiler { problem });
    }
    let read = |path| {
        fs::read(path).map_err(|error| failed(&format!("`{program}` wrote no output"), &error))
    };
    // Cargo sets this for build scripts only.
    if !is_twin && std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some() {
        for file in dependencies(&String::from_utf8_lossy(&read(&rules)?)) {
            println!("cargo::rerun-if-changed={}", in_folder(original, file).display());
        }
        messages.lines().for_each(|line| println!("cargo::warning={line}"));
    }
    read(&ptx)
}

fn output(arguments: &[&OsStr]) -> Option<OsString> {
    let apart = arguments.windows(2).find(|pair| OUTPUT.iter().any(|flag| pair[0] == *flag));
    apart.map(|pair| pair[1].to_owned()).or_else(|| {
        let joined = arguments.iter().filter_map(|argument| argument.to_str()?.split_once('='));
        joined.into_iter().find(|(flag, _)| OUTPUT.contains(flag)).map(|(_, path)| path.into())
    })
}

fn in_folder(command: &Command, path: impl AsRef<Path>) -> PathBuf {
    command.get_current_dir().unwrap_or(Path::new("")).join(path)
}

/// The files in a make rule as nvcc writes it: one on each line.
fn dependencies(rule: &str) -> impl Iterator<Item = String> {
    let files = rule.split_once(':').map_or("", |(_, files)| files).lines();
    let files = files.map(|line| line.trim_end().trim_end_matches('\\').trim());
    files
        .filter(|file| !file.is_empty() && !file.ends_with(':'))
        .map(|file| file.replace("\\ ", " "))
}

fn failed(what: &str, error: &io::Error) -> Error {
    Error::Compiler { problem: format!("{what}: {error}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_gives_its_files_with_their_spaces() {
        let rule = "ptx : src/a.cu \\\r\n    /my\\ headers/b.h\n\n/my\\ headers/b.h:\n";
        assert_eq!(dependencies(rule).collect::<Vec<_>>(), ["src/a.cu", "/my headers/b.h"]);
    }

    #[test]
    fn options_for_other_tools_are_left_alone() {
        let options = vec!["-dopt", "on", "-Xptxas", "-lineinfo", "-lineinfo", "--dopt=on", "a.cu"];
        let kept = super::super::without(options, super::super::hinders_twin);
        assert_eq!(kept, ["-Xptxas", "-lineinfo", "a.cu"]);
    }
}
