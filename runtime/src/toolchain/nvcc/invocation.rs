//! The user's nvcc command, from which every command that we run takes its folder and environment.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::Error;

#[derive(Clone)]
pub(in crate::toolchain) struct Invocation<'a> {
    original: &'a Command,
    arguments: Vec<OsString>,
}

impl<'a> Invocation<'a> {
    pub fn new(original: &'a Command) -> Self {
        Self { original, arguments: original.get_args().map(OsStr::to_owned).collect() }
    }

    /// The command without what we have added to it.
    pub fn unchanged(&self) -> Self {
        Self::new(self.original)
    }

    pub fn program(&self) -> &OsStr {
        self.original.get_program()
    }

    pub fn arguments(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.arguments.iter().map(|argument| argument.to_string_lossy())
    }

    /// The environment variable `name`, as the command sees it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        match self.original.get_envs().find(|(set, _)| *set == name) {
            Some((_, value)) => value.map(OsStr::to_owned),
            None => std::env::var_os(name),
        }
    }

    pub fn has_argument(&self, wanted: &str) -> bool {
        self.arguments.iter().any(|argument| argument == wanted)
    }

    /// This command without nvcc's option `--name`, or `-name`, and its value.
    pub fn without(&self, name: &str) -> Self {
        let is_option = |text: &str| text.starts_with('-') && text.trim_start_matches('-') == name;
        let (mut arguments, mut kept) = (self.arguments.iter().cloned(), Vec::new());
        while let Some(argument) = arguments.next() {
            let text = argument.to_string_lossy();
            let is_joined = text.contains('=');
            if is_option(&text) {
                arguments.next();
            } else if !is_joined && (text.starts_with("-X") || text.ends_with("-options")) {
                // What follows is another tool's option, whatever it is called.
                kept.push(argument);
                kept.extend(arguments.next());
            } else if !text.split_once('=').is_some_and(|(option, _)| is_option(option)) {
                kept.push(argument);
            }
        }
        Self { arguments: kept, ..*self }
    }

    /// This command with `options` right after `nvcc`. At the end, an option of the user's that lacks
    /// its value would take the first for it. If no word is `nvcc`, as with a script, they do go last.
    pub fn with(mut self, options: &[impl AsRef<OsStr>]) -> Self {
        let given = self.arguments.iter().map(OsString::as_os_str);
        let at = [self.program()].into_iter().chain(given).position(is_named_nvcc);
        let at = at.unwrap_or(self.arguments.len());
        self.arguments.splice(at..at, options.iter().map(|option| option.as_ref().to_owned()));
        self
    }

    pub fn nvcc(&self) -> Command {
        let mut command = self.command(self.program());
        command.args(&self.arguments);
        command
    }

    /// Another program, in the same folder and environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        for (name, value) in self.original.get_envs() {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(folder) = self.original.get_current_dir() {
            command.current_dir(folder);
        }
        command
    }

    /// Where a file is that the command calls `path`.
    pub fn locate(&self, path: impl AsRef<Path>) -> PathBuf {
        // A plan is text, so only the command's own argument has a name that is not UTF-8.
        let mut arguments = self.arguments.iter();
        let given = arguments.find(|given| path.as_ref().as_os_str() == &*given.to_string_lossy());
        let path = given.map_or(path.as_ref(), Path::new);
        self.original.get_current_dir().unwrap_or(Path::new("")).join(path)
    }

    /// The system gives the same error for a missing program and a missing folder.
    pub fn cannot_run(&self, error: &io::Error) -> Error {
        let program = self.program().display();
        let named = std::env::var_os("DEVICE_REPR_NVCC");
        let remedy = if named.as_deref() == Some(self.program()) {
            "DEVICE_REPR_NVCC names it, so set that variable to the path of nvcc, or unset it"
        } else {
            "install the CUDA toolkit, and put nvcc on the PATH"
        };
        let problem = match self.original.get_current_dir().filter(|folder| !folder.is_dir()) {
            Some(folder) => format!(
                "`{program}` cannot be run in `{}`, which is not a folder; create it, or correct the \
                 command's `current_dir`",
                folder.display()
            ),
            None => format!("`{program}` cannot be run ({error}); {remedy}{}", note_for_docs_rs()),
        };
        Error::Compiler { problem }
    }
}

/// What ends the error that there is no nvcc. It is empty except on docs.rs.
pub(super) fn note_for_docs_rs() -> &'static str {
    if std::env::var_os("DOCS_RS").is_none() {
        return "";
    }
    "\n  note: docs.rs has no nvcc. When DOCS_RS is set, let the build script compile nothing, and \
     use files that you have checked in; \"On docs.rs\" in the documentation of \
     `device_repr::Bindings` shows how"
}

/// Whether `path` is a program called nvcc, and no source such as `nvcc.cu`.
pub(super) fn is_named_nvcc(path: &OsStr) -> bool {
    Path::new(path).file_name().is_some_and(|name| name == "nvcc" || name == "nvcc.exe")
}
