//! The real compilers, as `scripts/cuda-tools` sets them up.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

#[derive(Clone, Copy, Debug)]
pub enum Compiler {
    Nvcc,
    /// The NVRTC that cudarc finds.
    Nvrtc,
    /// The NVRTC library that this environment variable names.
    NvrtcAt(&'static str),
    Clang,
}

impl Compiler {
    pub const ALL: [Self; 5] = [
        Self::Nvcc,
        Self::Nvrtc,
        Self::NvrtcAt("NVRTC_11"),
        Self::NvrtcAt("NVRTC_12"),
        Self::Clang,
    ];

    /// The PTX for `source`, or the compiler's messages. `-G` stands for clang's `-g -O0` too.
    pub fn ptx(self, source: &str, sm: u32, flags: &[&str]) -> Result<String, String> {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("kernels.cu");
        fs::write(&file, source).unwrap();
        let arch = format!("-arch=compute_{sm}");
        match self {
            Self::Nvcc => run(Command::new("nvcc")
                .args(["-ptx", "-w", &arch, "-o", "-"])
                .args(flags)
                .arg(file)),
            Self::Nvrtc => {
                let options = flags.iter().map(|flag| flag.to_string()).chain([arch]).collect();
                let options = cudarc::nvrtc::CompileOptions { options, ..Default::default() };
                let ptx = cudarc::nvrtc::compile_ptx_with_opts(source, options);
                ptx.map(|ptx| ptx.to_src()).map_err(|error| error.to_string())
            }
            Self::NvrtcAt(variable) => {
                let script = workspace().join("scripts/nvrtc.py");
                run(Command::new("python3")
                    .arg(script)
                    .arg(setting(variable))
                    .arg(file)
                    .arg(arch)
                    .arg("-std=c++14")
                    .args(flags))
            }
            Self::Clang => {
                let mut clang =
                    Command::new(env::var("CLANG").unwrap_or_else(|_| "clang-19".into()));
                clang.args([
                    "-x",
                    "cuda",
                    "--cuda-device-only",
                    "-nocudainc",
                    "-nocudalib",
                    "-S",
                    "-w",
                    "-O2",
                ]);
                clang
                    .arg(format!("--cuda-gpu-arch=sm_{sm}"))
                    .arg(format!("-I{}/include", setting("CUDA_HOME")));
                for &flag in flags {
                    match flag {
                        "-G" => clang.args(["-g", "-O0"]),
                        "--device-int128" => &mut clang,
                        _ => clang.arg(flag),
                    };
                }
                run(clang.args(["-o", "-"]).arg(file))
            }
        }
    }

    /// Optimised PTX with the types of its debug build.
    pub fn typed(self, source: &str, sm: u32) -> String {
        let [optimised, debug] = [&[][..], &["-G"]].map(|flags| self.expect(source, sm, flags));
        device_repr::annotate(optimised, debug).unwrap()
    }

    pub fn expect(self, source: &str, sm: u32, flags: &[&str]) -> String {
        self.ptx(source, sm, flags)
            .unwrap_or_else(|messages| panic!("{self:?} failed:\n{messages}"))
    }
}

fn setting(name: &str) -> String {
    env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set; run `eval \"$(scripts/cuda-tools)\"`"))
}

pub fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().to_owned()
}

/// The command's standard output, or all that it wrote if it failed.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|error| format!("{command:?}: {error}"))?;
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(stdout) } else { Err(stdout + &stderr) }
}

/// A crate of generated code, kept under `target` so that its dependencies are built once.
#[derive(Debug)]
pub struct Scratch(pub PathBuf);

impl Scratch {
    /// `dependencies` are lines of a manifest, beside a `device-repr` without cudarc.
    pub fn new(name: &str, dependencies: &str) -> Self {
        let ours = "device-repr = { path = \"../../../runtime\", default-features = false }";
        Self::with_dependencies(name, &format!("{dependencies}\n{ours}"))
    }

    /// `dependencies` are the rest of a manifest, from its `[dependencies]` on.
    pub fn with_dependencies(name: &str, dependencies: &str) -> Self {
        let folder = workspace().join("target/scratch").join(name);
        fs::create_dir_all(folder.join("src")).unwrap();
        let manifest = format!(
            "[package]\nname = \"{name}\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n{dependencies}\n"
        );
        fs::write(folder.join("Cargo.toml"), manifest).unwrap();
        fs::copy(workspace().join("Cargo.lock"), folder.join("Cargo.lock")).unwrap();
        Self(folder)
    }

    pub fn write(&self, path: &str, text: &str) {
        fs::write(self.0.join(path), text).unwrap();
    }

    pub fn cargo(&self, arguments: &[&str]) -> String {
        self.try_cargo(arguments).unwrap_or_else(|messages| panic!("{messages}"))
    }

    /// What cargo prints, or its messages if it fails.
    pub fn try_cargo(&self, arguments: &[&str]) -> Result<String, String> {
        run(&mut self.command(arguments))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(arguments)
            .current_dir(&self.0)
            .env("CARGO_TARGET_DIR", "../target")
            .env("CARGO_INCREMENTAL", "0");
        cargo
    }
}
