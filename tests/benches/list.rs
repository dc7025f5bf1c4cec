//! The time to list a library's kernels, beside that of `cuobjdump --list-text`. Both are timed as
//! processes that read the file and print the names.
//!
//!     cargo bench --bench list -- LIBRARY...

use std::collections::HashSet;
use std::env;
use std::io::{self, BufWriter, Write};
use std::process::Command;

use device_repr::Signatures;
use device_repr_tests::timing::{interleaved, seconds};

/// The argument with which this program runs itself.
const LIST: &str = "--list-kernels";

fn main() -> io::Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, path] = &arguments[..]
        && flag == LIST
    {
        return list(path);
    }
    let this_program = env::current_exe()?;
    println!("file,bytes,our names,cuobjdump's names,of them not ours,ours_ms,cuobjdump_ms,ratio");
    for path in arguments.iter().filter(|argument| !argument.starts_with('-')) {
        let ours = || output(Command::new(&this_program).args([LIST, path]));
        let theirs = || output(Command::new("cuobjdump").args(["--list-text", path]));
        let [our_time, their_time] =
            interleaved(3, |form| if form == 0 { seconds(ours) } else { seconds(theirs) });

        let (ours, theirs) = (ours(), theirs());
        let our_names: HashSet<_> = ours.lines().collect();
        let their_names: HashSet<_> = theirs.lines().filter_map(name_in).collect();
        println!(
            "{path},{},{},{},{},{:.0},{:.0},{:.3}",
            std::fs::metadata(path)?.len(),
            our_names.len(),
            their_names.len(),
            their_names.difference(&our_names).count(),
            our_time * 1e3,
            their_time * 1e3,
            our_time / their_time
        );
    }
    Ok(())
}

fn list(path: &str) -> io::Result<()> {
    let signatures = Signatures::from_image(std::fs::read(path)?).map_err(io::Error::other)?;
    let mut out = BufWriter::new(io::stdout().lock());
    for kernel in signatures.kernels() {
        writeln!(out, "{}", kernel.mangled_name())?;
    }
    out.flush()
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// The name in `SASS text section 1 : x-NAME.sm_90.elf.bin`, unless it was too long for a file's
/// name, and has been cut to `_Z19gen_-2029`.
fn name_in(line: &str) -> Option<&str> {
    let (rest, _) = line.rsplit_once(".sm_")?;
    let (_, name) = rest.rsplit_once('-')?;
    if name.parse::<u32>().is_ok() { None } else { Some(name) }
}
