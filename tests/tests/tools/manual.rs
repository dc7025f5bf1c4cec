//! The pages whose samples make up a project, each built as a reader would build it.
//!
//! A sample that begins with a file's name in a comment starts that file. Any other Rust sample is
//! added to `src/main.rs`.

use std::collections::BTreeMap;
use std::fs;

use device_repr_tests::tools::{Scratch, workspace};

struct Page {
    files: BTreeMap<String, String>,
    /// The samples of what the tools print.
    outputs: Vec<String>,
}

impl Page {
    fn read(path: &str) -> Self {
        let text = fs::read_to_string(workspace().join(path)).unwrap();
        let mut page = Self { files: BTreeMap::new(), outputs: Vec::new() };
        for sample in text.split("```").skip(1).step_by(2) {
            let (language, code) = sample.split_once('\n').unwrap();
            let first_line = code.lines().next().unwrap();
            let named = first_line.strip_prefix("// ").or(first_line.strip_prefix("# "));
            match language {
                "sh" => {}
                "text" => page.outputs.push(code.to_owned()),
                _ => {
                    let file = named.filter(|name| !name.contains(' ')).unwrap_or("src/main.rs");
                    page.files.entry(file.to_owned()).or_default().push_str(code);
                }
            }
        }
        page
    }

    fn project(&self, name: &str) -> Scratch {
        let (_, dependencies) = self.files["Cargo.toml"].split_once("[dependencies]").unwrap();
        let dependencies = dependencies.replace("../device-repr/runtime", "../../../runtime");
        let project = Scratch::with_dependencies(name, &dependencies);
        for (file, text) in self.files.iter().filter(|(file, _)| *file != "Cargo.toml") {
            project.write(file, text);
        }
        project
    }
}

/// Asserts that each line of `sample` is a line of `printed`.
#[track_caller]
fn assert_shows(printed: &str, sample: &str) {
    for line in sample.lines() {
        assert!(
            printed.lines().any(|own| own.trim() == line.trim()),
            "{line}\nis not in\n{printed}"
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn getting_started_builds_and_prints_what_it_shows() {
    let page = Page::read("docs/getting-started.md");
    let printed = page.project("getting-started").cargo(&["test", "--", "--nocapture"]);
    assert_shows(&printed, &page.outputs[0]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_page_on_bindings_builds() {
    let printed = Page::read("docs/bindings.md").project("bindings-page").cargo(&["test"]);
    assert!(printed.contains("your_own_types_match_the_kernels ... ok"), "{printed}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_readme_builds_and_is_refused_as_it_shows() {
    let page = Page::read("README.md");
    let (project, program) = (page.project("readme"), &page.files["src/main.rs"]);
    let short_buffer = "
        #[test]
        fn short_buffer() -> device_repr::Result<()> {
            let mut dry_run = SafeKernels::SAXPY.dry_run()?;
            let (y, x) = (dry_run.buffer_mut::<f32>(1000), dry_run.buffer::<f32>(1000));
            dry_run.config(LaunchConfig::for_num_elems(1024));
            println!(\"{}\", dry_run.args(SaxpyArgs { y, x, a: 2.0, n: 1024 }).run()?.report());
            Ok(())
        }";
    project.write("src/main.rs", &format!("{program}{short_buffer}"));
    assert_shows(&project.cargo(&["test", "--", "--nocapture"]), &page.outputs[1]);

    project.write(
        "src/main.rs",
        &program.replace(
            "alloc_zeros::<f32>(1000)?;\n    let x",
            "alloc_zeros::<f64>(1000)?;\n    let x",
        ),
    );
    assert_shows(&project.try_cargo(&["check"]).unwrap_err(), &page.outputs[0]);
}
