//! The declarations in PTX that a driver needs, as nvcc and Triton write them.
//!
//! It shares no code with the reader in `device-repr`, so that a mistake in either shows in a test.

pub struct Declarations {
    pub entries: Vec<Entry>,
    /// The name and size of each `.global` and `.const` variable.
    pub variables: Vec<(String, usize)>,
}

#[derive(Default)]
pub struct Entry {
    pub name: String,
    pub parameters: Vec<Variable>,
    pub max_block: Option<[u32; 3]>,
    pub required_block: Option<[u32; 3]>,
    pub required_cluster: Option<[u32; 3]>,
    pub max_cluster_blocks: Option<u32>,
    pub needs_cluster: bool,
    pub static_shared: u32,
    /// The number in the file's `.target`.
    pub sm: u32,
}

pub struct Variable {
    name: String,
    pub size: usize,
    pub align: usize,
}

/// `None` if the text is not PTX, or declares something in a way that is not understood here.
pub fn parse(text: &str) -> Option<Declarations> {
    let lines = text.lines().map(|line| line.split_once("//").map_or(line, |(code, _)| code));
    let code = lines.collect::<Vec<_>>().join("\n");
    if !code.trim_start().starts_with(".version") {
        return None;
    }
    let mut variables = Vec::new();
    for line in code.lines() {
        let line = line.trim_start_matches(".visible ");
        if line.starts_with(".global ") || line.starts_with(".const ") {
            let variable = variable(line)?;
            variables.push((variable.name, variable.size));
        }
    }
    let sm = target(&code).unwrap_or(0);
    let with_target = |text| Some(Entry { sm, ..entry(text)? });
    let entries = code.split(".entry").skip(1).map(with_target).collect::<Option<_>>()?;
    Some(Declarations { entries, variables })
}

fn target(code: &str) -> Option<u32> {
    let (_, rest) = code.split_once(".target sm_")?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Reads the text between one `.entry` and the next.
fn entry(text: &str) -> Option<Entry> {
    let (header, body) = text.split_once('{')?;
    let (name, rest) = header.split_once('(')?;
    let (parameters, directives) = rest.split_once(')')?;
    let mut entry = Entry { name: name.trim().to_owned(), ..Entry::default() };
    for parameter in parameters.split(',').filter(|text| !text.trim().is_empty()) {
        entry.parameters.push(variable(parameter)?);
    }
    for directive in directives.split('.').skip(1) {
        let (name, values) = directive.split_once(char::is_whitespace).unwrap_or((directive, ""));
        match name {
            "maxntid" => entry.max_block = Some(dimensions(values)?),
            "reqntid" => entry.required_block = Some(dimensions(values)?),
            "reqnctapercluster" => entry.required_cluster = Some(dimensions(values)?),
            "maxclusterrank" => entry.max_cluster_blocks = Some(values.trim().parse().ok()?),
            "explicitcluster" => entry.needs_cluster = true,
            _ => {}
        }
    }
    for line in body.lines().filter(|line| line.trim_start().starts_with(".shared ")) {
        entry.static_shared += u32::try_from(variable(line)?.size).ok()?;
    }
    Some(entry)
}

fn dimensions(text: &str) -> Option<[u32; 3]> {
    let mut dimensions = [1; 3];
    for (dimension, value) in dimensions.iter_mut().zip(text.split(',')) {
        *dimension = value.trim().parse().ok()?;
    }
    Some(dimensions)
}

/// Reads a declaration such as `.param .align 16 .b8 name[96]`.
fn variable(text: &str) -> Option<Variable> {
    let declaration = text.split(['=', ';']).next()?;
    let words: Vec<_> = declaration.split_whitespace().collect();
    let type_at = words.iter().position(|word| width(word).is_some())?;
    let element = width(words[type_at])?;
    // An `.align` after the type is the pointee's.
    let align = match words[..type_at].iter().position(|&word| word == ".align") {
        Some(at) => words[at + 1].parse().ok()?,
        None => element,
    };
    let declarator = words.last()?;
    let (name, count) = match declarator.split_once('[') {
        Some((name, count)) => (name, count.strip_suffix(']')?.parse().ok()?),
        None => (*declarator, 1),
    };
    Some(Variable { name: name.to_owned(), size: element * count, align })
}

/// The bytes of a type such as `.u32`.
fn width(word: &str) -> Option<usize> {
    let bits = word.strip_prefix('.')?.strip_prefix(['b', 'u', 's', 'f'])?;
    Some(bits.parse::<usize>().ok()? / 8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_and_bounds_are_read() {
        let ptx = "// a comment\n.version 8.0\n.global .align 4 .f32 total = 0f00000000;\n\
                   .visible .entry k(.param .u64 .ptr .align 1 p, .param .align 16 .b8 q[96])\n\
                   .reqntid 16, 8\n.explicitcluster\n{\n.shared .align 4 .b8 tile[64];\nret;\n}";
        let Declarations { entries, variables } = parse(ptx).unwrap();
        assert_eq!(variables, [("total".to_owned(), 4)]);
        let [entry] = &entries[..] else { panic!("one kernel is declared") };
        let parameters: Vec<_> = entry.parameters.iter().map(|p| (p.size, p.align)).collect();
        assert_eq!(parameters, [(8, 8), (96, 16)]);
        assert_eq!((entry.required_block, entry.needs_cluster), (Some([16, 8, 1]), true));
        assert_eq!(entry.static_shared, 64);
    }

    #[test]
    fn other_text_is_refused() {
        assert!(parse("__global__ void k() {}").is_none());
        assert!(parse(".version 8.0\n.entry k(.param p) {}").is_none());
    }
}
