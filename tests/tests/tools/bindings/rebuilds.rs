//! A program never embeds an old kernel, and its build script runs only when it has to.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, SystemTime};
use std::{env, fs};

use device_repr_tests::tools::{Scratch, run};

use super::build_script::BUILD_DEPENDENCY;

/// The macro `NAME` names the kernel, so the PTX shows which text was compiled.
const KERNEL: &str = "extern \"C\" __global__ void NAME() {}\n";

const PROGRAM: &str = r#"fn main() {
    print!("{}", include_str!(concat!(env!("OUT_DIR"), "/device-repr/kernels/0.image")));
}"#;

struct Project {
    scratch: Scratch,
    variables: Vec<(&'static str, String)>,
}

impl Project {
    /// `calls` are made on `Bindings::new()`, and may use the variable `out`.
    fn new(name: &str, calls: &str) -> Self {
        Self::with_script(name, &format!("device_repr::Bindings::new(){calls}.build(\"kernels\")"))
    }

    /// The script gives each of `commands` to `toolchain::nvcc`. `OUT` stands for its folder.
    fn with_commands(name: &str, commands: &[&str]) -> Self {
        let body = format!(
            r#"for command in {commands:?} {{
                let words = command.split(' ').map(|word| word.replace("OUT", &out));
                device_repr::toolchain::nvcc(std::process::Command::new("nvcc").args(words))?;
            }}
            Ok(())"#
        );
        let project = Self::with_script(name, &body);
        project.write("src/main.rs", "fn main() { print!(env!(\"OUT_DIR\")); }");
        project
    }

    fn with_script(name: &str, body: &str) -> Self {
        let dependencies = format!("[build-dependencies]\n{BUILD_DEPENDENCY}");
        fs::remove_dir_all(Scratch::with_dependencies(name, "").0).unwrap();
        let scratch = Scratch::with_dependencies(name, &dependencies);
        let script = format!(
            r##"fn main() -> device_repr::Result<()> {{
                let out = std::env::var("OUT_DIR").unwrap();
                std::fs::write(format!("{{out}}/generated.h"), "#define NAME generated").unwrap();
                std::fs::write("script-has-run", "").unwrap();
                {body}
            }}"##
        );
        scratch.write("build.rs", &script);
        scratch.write("src/main.rs", PROGRAM);
        Self { scratch, variables: Vec::new() }
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.scratch.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    /// Writes a file that is older than any build.
    fn write_old(&self, path: &str, text: &str) -> PathBuf {
        let path = self.write(path, text);
        let date = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
        fs::File::open(&path).unwrap().set_modified(date).unwrap();
        path
    }

    /// Makes `path` a symbolic link to `target`, as `ln -sfn` does.
    fn link(&self, path: &str, target: &str) {
        let path = self.scratch.0.join(path);
        let _ = fs::remove_file(&path);
        symlink(target, path).unwrap();
    }

    /// Writes a shell script, in which `$nvcc` is the real nvcc.
    fn write_nvcc(&self, path: &str, body: &str) -> PathBuf {
        let real = run(Command::new("sh").args(["-c", "command -v nvcc"])).unwrap();
        let path = self.write_old(path, &format!("#!/bin/sh\nnvcc='{}'\n{body}\n", real.trim()));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    fn put_first_on_path(&mut self, folder: &str) {
        let folder = self.scratch.0.join(folder);
        let path = format!("{}:{}", folder.display(), env::var("PATH").unwrap());
        self.variables.push(("PATH", path));
    }

    /// Builds, and returns what the program prints and whether the script has run.
    fn run(&self) -> (String, bool) {
        let printed = run(self.scratch.command(&["run"]).envs(self.variables.clone())).unwrap();
        (printed, fs::remove_file(self.scratch.0.join("script-has-run")).is_ok())
    }

    /// Builds, and returns the name of the embedded kernel and whether the script has run.
    fn build(&self) -> (String, bool) {
        let (ptx, has_run) = self.run();
        let name = ptx.split_once(".entry ").unwrap().1.split_once('(').unwrap().0;
        (name.to_owned(), has_run)
    }

    #[track_caller]
    fn assert_embeds(&self, kernel: &str) {
        assert_eq!(self.build().0, kernel);
        assert_eq!(self.build(), (kernel.to_owned(), false), "with nothing changed");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_options_file_counts_wherever_it_is_named() {
    let calls = r#".file("src/k.cu").nvcc_args(["--options-file", "my flags/outer"])"#;
    let mut project = Project::new("stale-options", calls);
    project.write("src/k.cu", KERNEL);
    project.write("my flags/outer", "-optf inner");
    project.write("inner", "-DNAME=first");
    project.assert_embeds("first");
    project.write("inner", "-DNAME=second");
    project.assert_embeds("second");

    project.write("inner", "-Xcompiler @host");
    project.write("host", "-DNAME=third");
    project.assert_embeds("third");
    project.write("host", "-Dunused");
    project.write("appended", "-DNAME=fourth");
    project.variables.push(("NVCC_APPEND_FLAGS", "-optf=appended".to_owned()));
    project.assert_embeds("fourth");
    project.write("appended", "-DNAME=fifth");
    project.assert_embeds("fifth");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_header_with_an_accent_in_its_path_counts() {
    let mut project = Project::new("stale-accent", r#".file("josé/k.cu")"#);
    project.write("josé/k.cu", &format!("#include \"../año/name.h\"\n{KERNEL}"));
    project.write("año/notes.txt", "");
    for compiler in ["g++", "clang++-19"] {
        project.variables.push(("NVCC_CCBIN", compiler.to_owned()));
        for name in ["first", "second"] {
            project.write("año/name.h", &format!("#define NAME {name}"));
            project.assert_embeds(name);
        }
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_new_header_that_hides_another_counts() {
    let calls = r#".file("src/k.cu").nvcc_args(["-Iabsent/yet", "-Ifirst", "-Isecond"])"#;
    let project = Project::new("stale-hidden", calls);
    let choice = "#if __has_include(<own.h>)\n#include <own.h>\n#else\n#include \"name.h\"\n#endif";
    project.write("src/k.cu", &format!("{choice}\n{KERNEL}"));
    project.write("first/notes.txt", "");
    let headers = [
        ("second/name.h", "in_second"),
        ("first/name.h", "in_first"),
        ("absent/yet/name.h", "in_a_new_folder"),
        ("src/name.h", "beside_the_source"),
        ("first/own.h", "asked_for"),
    ];
    for (path, name) in headers {
        project.write_old(path, &format!("#define NAME {name}"));
        project.assert_embeds(name);
    }
    project.write("src/main.rs", &format!("{PROGRAM}\n"));
    assert!(!project.build().1, "an edit of Rust has run the script");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn another_nvcc_counts() {
    let mut project = Project::new("stale-compiler", r#".file("src/k.cu")"#);
    project.write("src/k.cu", KERNEL);
    project.put_first_on_path("one");
    project.assert_embeds("NAME");
    project.write_nvcc("one/nvcc", "exec \"$nvcc\" -DNAME=installed \"$@\"");
    project.write_nvcc("two/nvcc", "exec \"$nvcc\" -DNAME=on_another_path \"$@\"");
    project.assert_embeds("installed");
    project.put_first_on_path("two");
    project.assert_embeds("on_another_path");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_toolkit_that_is_chosen_by_a_link_counts() {
    let mut project = Project::new("stale-toolkit", r#".file("src/k.cu")"#);
    project.write("src/k.cu", KERNEL);
    project.put_first_on_path("cuda/bin");
    for name in ["one", "two"] {
        project.write_nvcc(
            &format!("{name}/bin/nvcc"),
            &format!("exec \"$nvcc\" -DNAME={name} \"$@\""),
        );
        project.write(&format!("{name}/bin/other-tool"), "");
        project.write(&format!("{name}/nvvm/cicc"), "");
    }
    for name in ["one", "two"] {
        project.link("cuda", name);
        project.assert_embeds(name);
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_file_that_is_replaced_during_the_build_is_compiled_in_the_next() {
    let mut project = Project::new("stale-replaced", r#".file("src/k.cu")"#);
    let replacing = "\"$nvcc\" \"$@\" || exit\n\
                     case \"$*\" in *--dryrun*) ;; *k.cu*) mv next/* src 2>/dev/null || : ;; esac";
    project.write_nvcc("bin/nvcc", replacing);
    project.put_first_on_path("bin");
    project.write("src/k.cu", &format!("#include \"name.h\"\n{KERNEL}"));
    for (file, text) in
        [("name.h", "#define NAME after"), ("k.cu", &KERNEL.replace("NAME", "after"))]
    {
        project.write("src/name.h", "#define NAME before");
        project.write_old(&format!("next/{file}"), text);
        assert_eq!(project.build().0, "before", "{file}");
        project.assert_embeds("after");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_header_that_the_script_writes_does_not_run_it_again() {
    let calls = r#".file("src/k.cu").nvcc_args([format!("-I{out}")])"#;
    let project = Project::new("generated-header", calls);
    project.write("src/k.cu", &format!("#include \"generated.h\"\n{KERNEL}"));
    project.assert_embeds("generated");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_link_that_is_turned_to_an_older_header_counts() {
    let calls = r#".file("src/k.cu").nvcc_args(["-Ilib/include", "-Iproject"])"#;
    let project = Project::new("stale-link", calls);
    project.write("src/k.cu", &format!("#include \"name.h\"\n#include <empty.h>\n{KERNEL}"));
    // The project's folder changes in each run of the script, so this link must not be watched.
    project.link("project", ".");
    project.write("empty.h", "");
    for name in ["one", "two"] {
        project.write_old(&format!("{name}/include/name.h"), &format!("#define NAME {name}"));
    }
    project.link("current", "one");
    let turns = [
        ("lib", "one", "one"),
        ("lib", "two", "two"),
        ("lib", "current/", "one"),
        ("current", "two", "two"),
        ("src/name.h", "../one/include/name.h", "one"),
        ("src/name.h", "../two/include/name.h", "two"),
    ];
    for (link, target, kernel) in turns {
        project.link(link, target);
        project.assert_embeds(kernel);
    }
}

#[test]
#[ignore = "builds a crate"]
fn a_link_beside_the_target_folder_runs_the_script_in_every_build() {
    let project = Project::new("stale-link-beside-target", r#".file("../chosen.ptx")"#);
    for name in ["one", "two"] {
        let ptx = format!(".version 8.0\n.target sm_80\n.address_size 64\n.entry {name}() {{}}");
        project.write_old(&format!("{name}.ptx"), &ptx);
    }
    for name in ["one", "two"] {
        project.link("../chosen.ptx", &format!("stale-link-beside-target/{name}.ptx"));
        assert_eq!(project.build().0, name);
    }
    let messages = project.scratch.command(&["build"]).output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&messages).contains("chosen.ptx` is turned"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_device_library_counts_wherever_it_is_found() {
    let link = "-dlink -cubin OUT/k.o -Lfirst -Lsecond -lf -o OUT/k.cubin";
    let mut project = Project::with_commands("stale-library", &["-dc src/k.cu -o OUT/k.o", link]);
    project.write("src/k.cu", "__device__ int f(); __global__ void k(int* y) { *y = f(); }");
    project.variables.push(("LIBRARY_PATH", "third".to_owned()));
    let libraries =
        [("third", "installed"), ("third", "rebuilt"), ("second", "hiding"), ("first", "foremost")];
    for (folder, name) in libraries {
        let source = format!("__device__ int {name}; __device__ int f() {{ return {name}; }}");
        let source = project.write(&format!("{folder}/f.cu"), &source);
        let library = source.with_file_name("libf.a");
        let _ = fs::remove_file(&library);
        run(Command::new("nvcc").args(["-lib", "-rdc=true", "-o"]).args([library, source]))
            .unwrap();

        let cubin = fs::read(PathBuf::from(project.run().0).join("k.cubin")).unwrap();
        assert!(String::from_utf8_lossy(&cubin).contains(name), "{name}");
        assert!(!project.run().1, "with nothing changed");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_archive_that_the_script_writes_does_not_run_it_again() {
    let commands =
        ["-c src/k.cu -o OUT/k.o", "-lib OUT/k.o -o OUT/libk.a", "-lib src/k.cu -o libk.a"];
    let project = Project::with_commands("written-archive", &commands);
    for _ in 0..2 {
        project.write("src/k.cu", KERNEL);
        assert!(project.run().1);
        assert!(!project.run().1, "with nothing changed");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_file_that_the_script_writes_beside_the_kernels_does_not_run_it_again() {
    let body = r#"std::fs::write("before/host_api.h", "").unwrap();
        device_repr::Bindings::new().file("before/k.cu").build("kernels")?;
        std::fs::write("after/host_api.h", "").unwrap();
        Ok(())"#;
    let project = Project::with_script("written-beside", body);
    project.write("before/k.cu", KERNEL);
    project.write("after/name.h", "#define NAME included");
    project.assert_embeds("NAME");
    project.write("before/k.cu", &format!("#include \"../after/name.h\"\n{KERNEL}"));
    project.assert_embeds("included");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn a_package_that_declares_an_old_rust_builds() {
    let project = Project::new("old-rust-version", r#".file("src/k.cu")"#);
    let manifest = fs::read_to_string(project.scratch.0.join("Cargo.toml")).unwrap();
    project.write("Cargo.toml", &manifest.replace("\"2024\"", "\"2021\"\nrust-version = \"1.75\""));
    project.write("src/k.cu", &format!("#warning a warning is a directive too\n{KERNEL}"));
    project.assert_embeds("NAME");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn instances_follow_their_source_and_warnings_outlast_the_cache() {
    let mut project = Project::new("instances", r#".file("src/k.cu").instances(["fill<Real>"])"#);
    let nvcc = project.write_nvcc("tools/nvcc", r#"echo "$@" >>nvcc.log; exec "$nvcc" "$@""#);
    project.variables.push(("DEVICE_REPR_NVCC", nvcc.display().to_string()));
    let source = "#include \"real.h\"
        template <class T> __global__ void fill(T*) { int spare; }
        template <class T> __global__ void idle(T*) {}";
    project.write("src/k.cu", source);
    project.write("src/real.h", "typedef float Real;");
    project.assert_embeds("_Z4fillIfEvPT_");
    project.write("src/real.h", "typedef int Real;");
    project.assert_embeds("_Z4fillIiEvPT_");

    project.write("src/k.cu", source);
    let log = project.write("nvcc.log", "");
    let output = project.scratch.command(&["build"]).envs(project.variables).output().unwrap();
    let (said, log) = (String::from_utf8_lossy(&output.stderr), fs::read_to_string(log).unwrap());
    assert!(log.contains("--dryrun") && !log.contains("--keep"), "it is compiled again: {log}");
    for warning in ["k.cu(2): warning #177-D", "The template `idle` at"] {
        assert_eq!(said.matches(warning).count(), 1, "{said}");
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_safe_methods_follow_each_file_whatever_was_remembered() {
    let project = Project::new("safe-methods", r#".files(["src/a.cu", "src/b.cu"])"#);
    project.write("src/main.rs", &PROGRAM.replace("kernels/0.image", "kernels.rs"));
    let write = |name: &str, value: &str| {
        let source = format!("extern \"C\" __global__ void {name}(void** y) {{ *y = {value}; }}");
        project.write(&format!("src/{name}.cu"), &source);
    };
    let safe = || {
        let (module, _) = project.run();
        assert!(module.contains("malloc"), "a reason is lost");
        ["a", "b"].map(|name| module.contains(&format!("pub fn {name}(")))
    };
    write("a", "malloc(8)");
    write("b", "nullptr");
    assert_eq!(safe(), [false, true]);
    write("b", "y");
    assert_eq!(safe(), [false, true]);
    write("a", "nullptr");
    write("b", "malloc(8)");
    assert_eq!(safe(), [true, false]);
}
