//! Rust names as C++ identifiers.
//!
//! A name stays as it is unless a compiler would refuse it. nvcc includes much of the C library in
//! every file, so there are thousands of such names. `scripts/taken-names` lists them.

use std::collections::HashSet;
use std::sync::LazyLock;

use device_repr_core::Layout;

use crate::error::{Error, Result};
use crate::image::known;

type List = LazyLock<HashSet<&'static str>>;

/// The keywords of C++ and of its compilers, and the built-ins that every CUDA file has.
static KEYWORDS: List = LazyLock::new(|| include_str!("keywords.txt").split_whitespace().collect());
/// Macros without parameters, which replace a name wherever it stands.
static MACROS: List = LazyLock::new(|| include_str!("macros.txt").split_whitespace().collect());
/// What only a type cannot be called: other types, functions, and macros with parameters.
static GLOBALS: List = LazyLock::new(|| include_str!("globals.txt").split_whitespace().collect());

/// The name of a field or a variant in a generated definition.
pub(crate) fn identifier(name: &str) -> Result<String> {
    let existing = existing_identifier(name)?;
    if belongs_to_compilers(name) {
        // A `_` after it would leave it theirs.
        return Ok(format!("rs{name}"));
    }
    if MACROS.contains(name) || name.starts_with("DEVICE_REPR_") {
        return Ok(format!("{name}_"));
    }
    Ok(existing)
}

/// The name of a field or a type that someone has defined in C++ already. It may well be one of the
/// C library's, so only a keyword gets a `_` after it, and a tuple field one before.
pub(super) fn existing_identifier(name: &str) -> Result<String> {
    if !name.is_ascii() {
        let problem =
            format!("`{name}` is not ASCII, which not every CUDA compiler takes; rename it");
        return Err(Error::Header { problem });
    }
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        return Ok(format!("_{name}"));
    }
    if KEYWORDS.contains(name) || known::vector(name).is_some() {
        return Ok(format!("{name}_"));
    }
    Ok(name.to_owned())
}

/// The name of a derived type in a generated definition.
pub(super) fn type_name(layout: &Layout) -> Result<String> {
    global_identifier(&one_word(layout))
}

/// The name of a derived type that someone has defined in C++ already.
pub(super) fn existing_type_name(layout: &Layout) -> Result<String> {
    existing_identifier(&one_word(layout))
}

fn global_identifier(name: &str) -> Result<String> {
    if GLOBALS.contains(name) {
        return Ok(format!("{name}_"));
    }
    identifier(name)
}

/// `Range<f64, 3>` as `Range_f64_3`, and `Pair<[u8; 2]>` as `Pair_u8x2`.
fn one_word(layout: &Layout) -> String {
    let name = layout
        .name()
        .replace("'_", "")
        .replace("; ", "x")
        .replace('-', "neg")
        .replace("()", "unit");
    let words =
        name.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("_")
}

/// Whether `name` is shaped as `__host__`, `_WIN32` and `__has_include` are. C++ leaves such names to
/// compilers, and each compiler has its own.
fn belongs_to_compilers(name: &str) -> bool {
    let Some(rest) = name.strip_prefix('_') else { return false };
    let is_between_underscores = rest.strip_prefix('_').is_some_and(|rest| rest.ends_with("__"));
    let is_capitals = rest.starts_with(|c: char| c == '_' || c.is_ascii_uppercase())
        && !rest.contains(|c: char| c.is_ascii_lowercase());
    let is_built_in = ["__builtin_", "__has_", "__is_"].iter().any(|start| name.starts_with(start));
    is_between_underscores || is_capitals || is_built_in
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::process::Command;

    use super::*;

    const INCLUDES: &str = "#include <stddef.h>\n#include <cuda_fp16.h>\n#include <cuda_bf16.h>\n\
                            #include <cuda_fp8.h>\n#include <cuda.h>\n";

    fn nvcc(source: &str, flags: &[&str]) -> String {
        let folder = std::env::temp_dir().join(format!("device-repr-names-{}", std::process::id()));
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("names.cu"), format!("{INCLUDES}{source}")).unwrap();
        let mut nvcc = Command::new("nvcc");
        let output = nvcc.args(flags).args(["-w", "names.cu"]).current_dir(&folder).output();
        std::fs::remove_dir_all(folder).unwrap();
        let output = output.expect("nvcc is on the path");
        let errors = String::from_utf8_lossy(&output.stderr);
        let errors = Vec::from_iter(errors.lines().take(40));
        assert!(output.status.success(), "{}\nrun scripts/taken-names", errors.join("\n"));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    #[test]
    #[ignore = "needs the CUDA compilers"]
    fn tools_take_every_word_of_their_own_headers_as_a_type_a_field_and_a_variant() {
        let text = nvcc("", &["-E"]) + &nvcc("", &["-E", "-Xcompiler", "-dM"]);
        let words: BTreeSet<_> = text
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
            .collect();
        assert!(["INT_MAX", "tm", "half2", "__host__"].iter().all(|word| words.contains(word)));

        let (mut source, mut types) = (String::new(), HashSet::new());
        for (index, word) in words.into_iter().enumerate() {
            let (ty, member) = (global_identifier(word).unwrap(), identifier(word).unwrap());
            if types.insert(ty.clone()) {
                source += &format!(
                    "struct {ty} {{ char c; }}; struct Holder{index} {{ {ty} (*to)[2]; }}; \
                     struct Field{index} {{ int {member}; }}; enum class Enum{index} {{ {member} = 0 }}; \
                     static_assert(sizeof({ty}) == 1 && sizeof(Field{index}::{member}) == 4, \"\");\n"
                );
            }
        }
        // An object file takes the host's compiler through the text too.
        nvcc(&source, &["-c"]);
    }
}
