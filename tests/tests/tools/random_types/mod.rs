//! rustc and nvcc each compile their side of random nested types. Every pair has to be accepted,
//! and refused after one change. `RANDOM_TYPES` and `RANDOM_SEED` choose how many, and which.

mod description;

use description::Description;
use device_repr_tests::tools::{Compiler, Scratch};

const MAIN: &str = r#"
fn judge<Right: DeviceLayout, Changed: DeviceLayout>(files: &[Signatures], name: &str, change: &str) {
    for kernel in files.iter().map(|file| file.kernel(name).unwrap()) {
        let (right, changed) = (kernel.check::<(Right, u64)>(), kernel.check::<(Changed, u64)>());
        assert!(right.findings().is_empty() && right.notes().is_empty(), "{right}");
        assert!(changed.is_refused(), "{change}: {changed}\n{}\n{kernel}", Changed::LAYOUT);
    }
    println!("{change}");
}

fn main() {
    let files = Vec::from_iter(std::env::args().skip(1).map(|path| Signatures::from_ptx(std::fs::read(path).unwrap()).unwrap()));
    if files.is_empty() { print!("{}", header().generate().unwrap()) } else { judge_all(&files) }
}
"#;

#[test]
#[ignore = "needs the CUDA compilers"]
fn right_pairs_are_accepted_and_changed_ones_refused() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (count, mut random) =
        (setting("RANDOM_TYPES", 60), fastrand::Rng::with_seed(setting("RANDOM_SEED", 1)));
    let [mut rust, mut cuda, mut kernels, mut additions, mut checks] = [const { String::new() }; 5];
    let mut types = Vec::new();
    for at in 0..count {
        let description = Description::random(&mut random, &types);
        let (changed, change) = description.changed(&mut random);
        rust += &(description.rust(&format!("T{at}")) + &changed.rust(&format!("Changed{at}")));
        cuda += &description.cuda(&format!("T{at}"));
        kernels += &format!(
            "extern \"C\" __global__ void k{at}(T{at} value, T{at}* out) {{ *out = value; }}\n"
        );
        additions += &format!("let header = header.with::<T{at}>();\n");
        checks += &format!("judge::<T{at}, Changed{at}>(files, \"k{at}\", \"{change}\");\n");
        types.push(description);
    }
    let scratch = Scratch::new("random-types", "");
    let program = format!(
        "#![allow(dead_code)]\nuse device_repr::*;\n{rust}{MAIN}\
         fn header() -> Header {{ let header = Header::definitions();\n{additions}header }}\n\
         fn judge_all(files: &[Signatures]) {{\n{checks}}}"
    );
    scratch.write("src/main.rs", &program);
    let generated = scratch.cargo(&["run", "--quiet"]);
    scratch.write("by_hand.ptx", &Compiler::Nvcc.typed(&(cuda + &kernels), 80));
    scratch.write("generated.ptx", &Compiler::Nvcc.typed(&(generated + &kernels), 80));

    let judged = scratch.cargo(&["run", "--quiet", "--", "by_hand.ptx", "generated.ptx"]);
    let counts = ["swapped", "retyped", "resized", "realigned"]
        .map(|change| (change, judged.matches(change).count() as u64));
    println!("{counts:?}");
    assert_eq!(counts.iter().map(|(_, count)| count).sum::<u64>(), count);
}
