//! The steps that nvcc takes for a command, as `--dryrun` lists them.
//!
//! Asking nvcc spares us knowing its options, which also come from files and the environment.

use std::path::Path;
use std::process::{Command, Stdio};

use super::invocation::Invocation;
use crate::error::Result;
use crate::toolchain::compiler_error;

/// How nvcc's temporary files are named, unless it is to keep them.
pub(super) const TEMPORARY: &str = "tmpxft_";

/// From CUDA 12.5, the setting by which a step names the folder of cicc.
const CICC_FOLDER: &str = "CICC_PATH";

/// How the step begins that writes a dependency file. The name follows, and is never quoted.
const DEPENDENCIES: &str = "-- Filter Dependencies -- > ";

#[derive(Clone)]
pub(super) struct Plan<'a> {
    pub invocation: Invocation<'a>,
    /// What nvcc sets for its tools.
    pub environment: Vec<(String, String)>,
    pub steps: Vec<Step>,
}

#[derive(Clone)]
pub(super) struct Step {
    pub program: String,
    pub arguments: Vec<String>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    /// A program. We never start a shell, so this is the only kind that we can run as nvcc did.
    Literal,
    /// A program, in a line with something that nvcc's shell would expand.
    Expanded,
    /// nvcc itself removes a file.
    Removal,
    /// nvcc itself writes the list of headers for a build system.
    Dependencies,
}

impl<'a> Plan<'a> {
    /// The plan is empty for a command that nvcc rejects. Running that gives the messages.
    pub fn ask(invocation: Invocation<'a>) -> Result<Self> {
        // nvcc would add rows to the user's table of timings.
        let mut lister = invocation.without("time").with(&["--dryrun"]).nvcc();
        let output = lister.stdin(Stdio::null()).output();
        let output = output.map_err(|error| invocation.cannot_run(&error))?;
        let listing = [output.stdout, output.stderr].concat();
        let listing = if output.status.success() { &listing[..] } else { &[] };
        Ok(Self::parse(invocation, &String::from_utf8_lossy(listing)))
    }

    fn parse(invocation: Invocation<'a>, listing: &str) -> Self {
        let is_name = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let mut plan = Self { invocation, environment: Vec::new(), steps: Vec::new() };
        let mut lines = listing.lines();
        while let Some(line) = lines.next() {
            let Some(line) = line.strip_prefix("#$ ") else { continue };
            if let Some((name, value)) = line.split_once('=')
                && is_name(name)
            {
                plan.environment.push((name.to_owned(), value.to_owned()));
                continue;
            }
            if let Some(file) = line.strip_prefix(DEPENDENCIES) {
                let (program, arguments) = (String::new(), vec!["-o".to_owned(), file.to_owned()]);
                plan.steps.push(Step { program, arguments, kind: Kind::Dependencies });
                continue;
            }
            // A quoted name may hold a line break, and what follows that is no step of its own.
            let mut line = line.to_owned();
            while words(&line).is_none()
                && let Some(next) = lines.next()
            {
                line = format!("{line}\n{next}");
            }
            let mut step = Step::parse(&line);
            if let Some(folder) = plan.setting(CICC_FOLDER) {
                step.program = step.program.replace(&format!("${CICC_FOLDER}"), folder);
            }
            plan.steps.push(step);
        }
        // For PTX that becomes no cubin, nvcc may run ptxas only to check it. That builds nothing.
        plan.steps.retain(|step| step.tool() != "ptxas" || step.output().is_some());
        plan
    }

    /// The steps that turn one preprocessed source into PTX for one architecture.
    pub fn compilations(&self) -> impl Iterator<Item = &Step> {
        let makes_ptx = |step: &&Step| !step.has("-lto") && !step.has("--emit-optix-ir");
        self.steps.iter().filter(|step| step.tool() == "cicc").filter(makes_ptx)
    }

    /// Whether nvcc writes the PTX to its standard output.
    pub fn prints_ptx(&self) -> bool {
        self.compilations().any(Step::prints)
    }

    /// The steps that run a program. nvcc does the others itself.
    pub fn tool_steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.iter().filter(|step| !step.is_built_in())
    }

    /// The preprocessed sources that nvcc's own compilers read.
    pub fn preprocessed_files(&self) -> impl Iterator<Item = &str> {
        let readers = self.steps.iter().filter(|step| matches!(step.tool(), "cicc" | "cudafe++"));
        readers.filter_map(Step::preprocessed)
    }

    pub fn setting(&self, name: &str) -> Option<&str> {
        self.environment.iter().rfind(|(set, _)| set == name).map(|(_, value)| value.as_str())
    }

    /// Whether the command makes code for link-time optimisation or for OptiX, beside PTX or not.
    pub fn makes_intermediate_code(&self) -> bool {
        let options = ["-lto", "-olto", "--emit-optix-ir"];
        let mut steps = self.steps.iter().filter(|step| step.tool() == "cicc");
        steps.any(|step| options.iter().any(|option| step.has(option)))
    }

    /// Runs `step` as nvcc would, and shows its messages only if it fails.
    pub fn run(&self, step: &Step) -> Result<()> {
        let tool = step.tool();
        match self.command(step).output() {
            Ok(output) => super::check(tool, &output),
            Err(error) => Err(compiler_error(format!("`{tool}` cannot be run ({error})"))),
        }
    }

    pub fn command(&self, step: &Step) -> Command {
        let mut command = self.invocation.command(&step.program);
        command.args(&step.arguments).envs(self.environment.iter().cloned());
        command
    }
}

impl Step {
    fn parse(line: &str) -> Self {
        let mut words = words(line).unwrap_or_default();
        let mut redirections = 0;
        // With `--threads`, nvcc collects each step's messages in two files.
        if matches!(&words[..], [.., sign, _, errors] if sign == ">" && errors.starts_with("2>")) {
            words.truncate(words.len() - 3);
            redirections = 2;
        }
        // nvcc does not quote what `-Xcompiler` and `-Xlinker` pass on.
        let bare = outside_quotes(line);
        let beside_cicc = line.replacen(&format!("\"${CICC_FOLDER}/"), "", 1);
        let is_literal = !words.is_empty()
            && !beside_cicc.contains(['$', '`', char::REPLACEMENT_CHARACTER])
            && !bare.contains(['*', '?', '[', '{', '(', ';', '&', '|', '<'])
            && !bare.contains(" ~")
            && bare.matches('>').count() == redirections;
        let mut words = words.into_iter();
        let program = words.next().unwrap_or_default();
        let kind = match program.as_str() {
            "rm" | "erase" => Kind::Removal,
            _ if is_literal => Kind::Literal,
            _ => Kind::Expanded,
        };
        Self { program, arguments: words.collect(), kind }
    }

    /// The program without its folder and extension.
    pub fn tool(&self) -> &str {
        let name = Path::new(&self.program).file_name().and_then(|name| name.to_str());
        name.unwrap_or_default().trim_end_matches(".exe")
    }

    pub fn is_built_in(&self) -> bool {
        matches!(self.kind, Kind::Removal | Kind::Dependencies)
    }

    pub fn has(&self, option: &str) -> bool {
        self.arguments.iter().any(|argument| argument == option)
    }

    pub fn value_of(&self, option: &str) -> Option<&str> {
        let pair = self.arguments.windows(2).rfind(|pair| pair[0] == option)?;
        Some(&pair[1])
    }

    /// Takes out the last `option`, and returns its value.
    pub fn remove(&mut self, option: &str) -> Option<String> {
        let at = self.arguments.windows(2).rposition(|pair| pair[0] == option)?;
        self.arguments.drain(at..at + 2).next_back()
    }

    /// Makes `option` name `file`, in place of any other.
    pub fn redirect(&mut self, option: &str, file: &Path) {
        self.remove(option);
        self.arguments.extend([option.to_owned(), file.to_string_lossy().into_owned()]);
    }

    /// Each value of `options`, whether it is joined as in `-Idir` or is the next word.
    pub fn values_of(&self, options: &[&str]) -> Vec<&str> {
        let (mut words, mut values) = (self.arguments.iter().map(String::as_str), Vec::new());
        while let Some(word) = words.next() {
            match options.iter().find_map(|option| word.strip_prefix(option)) {
                Some("") => values.extend(words.next()),
                joined => values.extend(joined),
            }
        }
        values
    }

    /// The file that the step writes.
    pub fn output(&self) -> Option<&str> {
        let joined = |prefix| self.arguments.iter().find_map(|word| word.strip_prefix(prefix));
        // The archiver may have any name, and takes its archive before the members.
        let mut words = self.arguments.iter().map(String::as_str);
        if words.next() == Some("cr") {
            return words.find(|word| !word.starts_with('-'));
        }
        // The options of most tools, of fatbinary, and of Microsoft's compiler.
        self.value_of("-o").or_else(|| joined("--create=")).or_else(|| joined("-Fo"))
    }

    /// Whether that file is standard output.
    pub fn prints(&self) -> bool {
        matches!(self.output(), Some("-" | "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1"))
    }

    /// The preprocessed source that the step reads or writes.
    pub fn preprocessed(&self) -> Option<&str> {
        self.arguments.iter().map(String::as_str).rfind(|word| word.ends_with(".ii"))
    }
}

/// The words of a step, or `None` if a quote is left open.
fn words(line: &str) -> Option<Vec<String>> {
    shlex::split(&for_posix_shell(line))
}

/// On Windows a backslash separates folders, and escapes nothing.
fn for_posix_shell(line: &str) -> String {
    if cfg!(windows) { line.replace('\\', "/") } else { line.to_owned() }
}

/// The characters of `line` that are neither quoted nor escaped.
fn outside_quotes(line: &str) -> String {
    let line = for_posix_shell(line);
    let (mut characters, mut bare, mut quote) = (line.chars(), String::new(), None);
    while let Some(character) = characters.next() {
        if character == '\\' && quote != Some('\'') {
            characters.next();
        } else if quote == Some(character) {
            quote = None;
        } else if quote.is_none() && matches!(character, '"' | '\'') {
            quote = Some(character);
        } else if quote.is_none() {
            bare.push(character);
        }
    }
    bare
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_listing_gives_settings_and_steps_with_their_quoting_undone() {
        let nvcc = Command::new("nvcc");
        let plan = Plan::parse(
            Invocation::new(&nvcc),
            "nvcc warning : old\n#$ CICC_PATH=/my cuda\r\n\
             #$ \"$CICC_PATH/cicc\" -ftz=0 \"a b.cpp1.ii\" -o \"a \\\"b\\\".ptx\" \n\
             #$ fatbinary --create=\"a b.fatbin\" -64 > out 2>errors\n\
             #$ \"`gcc -print-prog-name=ar`\" cr -D x.a k.o\n",
        );
        let [cicc, fatbinary, ar] = &plan.steps[..] else { panic!("not three steps") };
        assert_eq!((cicc.tool(), cicc.preprocessed()), ("cicc", Some("a b.cpp1.ii")));
        assert_eq!((cicc.output(), fatbinary.output()), (Some("a \"b\".ptx"), Some("a b.fatbin")));
        assert_eq!(fatbinary.arguments, ["--create=a b.fatbin", "-64"]);
        assert_eq!(ar.output(), Some("x.a"));
        assert!(
            [ar.kind, fatbinary.kind, cicc.kind] == [Kind::Expanded, Kind::Literal, Kind::Literal]
        );
        assert_eq!(plan.command(cicc).get_program(), "/my cuda/cicc");
    }
}
