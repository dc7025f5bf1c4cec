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
                "toml" if named.is_none() => {}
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
        let dependencies = dependencies.replace("../device-repr/", "../../../");
        let project = Scratch::with_dependencies(name, &dependencies);
        for (file, text) in self.files.iter().filter(|(file, _)| *file != "Cargo.toml") {
            project.write(file, text);
        }
        project
    }

    /// What the project's tests print when they fail, with `new` in place of `old` in `file`.
    fn failure_after(&self, project: &Scratch, file: &str, old: &str, new: &str) -> String {
        project.write(file, &self.files[file].replace(old, new));
        let printed = project.try_cargo(&["test"]).unwrap_err();
        project.write(file, &self.files[file]);
        printed
    }
}

/// Asserts that each line of `sample` is a line of `printed`, where `Error: ` may begin it.
#[track_caller]
fn assert_shows(printed: &str, sample: &str) {
    for line in sample.lines() {
        assert!(
            printed.lines().any(|own| own.trim_start_matches("Error: ").trim() == line.trim()),
            "{line}\nis not in\n{printed}"
        );
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn getting_started_passes_and_shows_what_its_mistakes_print() {
    let page = Page::read("docs/getting-started.md");
    let project = page.project("getting-started");
    assert_shows(&project.cargo(&["test"]), "test the_particles_advance ... ok");

    let short = page.failure_after(&project, "src/main.rs", "2.0_f32; n as usize", "2.0_f32; 999");
    assert_shows(&short, &page.outputs[0]);
    let race = page.failure_after(&project, "src/particles.cu", "position[i]", "position[i / 2]");
    assert_shows(&race, &page.outputs[1]);
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_page_on_bindings_builds() {
    let printed = Page::read("docs/bindings.md").project("bindings-page").cargo(&["test"]);
    assert!(printed.contains("your_own_types_match_the_kernels ... ok"), "{printed}");
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_readme_passes_and_is_refused_as_it_says() {
    let page = Page::read("README.md");
    let project = page.project("readme");
    assert_shows(&project.cargo(&["test"]), "test on_the_cpu ... ok");

    let failure_after = |old, new| page.failure_after(&project, "src/main.rs", old, new);
    assert_shows(&failure_after("n = 1000", "n = 1024"), &page.outputs[0]);
    assert!(failure_after("1.0_f32", "1.0_f64").contains("error[E0277]: `x` is a `const` pointer"));
    assert!(failure_after("y: &mut y", "y: &y").contains("error[E0277]: `y` is a pointer"));
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn the_program_of_the_pages_on_safety_passes_its_tests() {
    let [safe, graphs, simulator] =
        ["safe-launches", "graphs", "simulator"].map(|name| Page::read(&format!("docs/{name}.md")));
    let project = Page::read("docs/getting-started.md").project("safety-pages");
    project.write(
        "build.rs",
        r#"fn main() -> device_repr::Result<()> {
            device_repr::Bindings::new().file("src/kernels.cu").nvcc_args(["-lineinfo"]).build("kernels")
        }"#,
    );
    let of_both = |file: &str| format!("{}{}", safe.files[file], graphs.files[file]);
    project.write("src/kernels.cu", &of_both("src/kernels.cu"));
    let more_tests = "
        #[test]
        fn graph() {
            let _simulator = device_repr_simulator::start().unwrap();
            assert_eq!(weighted_sum().unwrap(), [4.0, 6.0]);
        }
        #[test]
        fn stop() {
            let simulator = device_repr_simulator::start().unwrap();
            look_up(&[5.0, 6.0], &[1, 2]).unwrap_err();
            println!(\"{}\", simulator.take_faults()[0]);
        }";
    let tests = &simulator.files["src/main.rs"];
    project.write("src/main.rs", &format!("{}{tests}{more_tests}", of_both("src/main.rs")));
    let printed = project.cargo(&["test", "--", "--show-output"]);
    assert!(printed.contains("4 passed"), "{printed}");
    assert_shows(&printed, &safe.outputs[0]);
}
