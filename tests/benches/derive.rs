//! The time to compile 200 structs of 10 fields under each derive: `cargo bench --bench derive`.

use device_repr_tests::timing::{interleaved, seconds};
use device_repr_tests::tools::Scratch;

const DERIVES: [&str; 4] =
    ["", "device_repr::DeviceRepr", "bytemuck::Pod, bytemuck::Zeroable", "serde::Serialize"];

fn source(derive: &str) -> String {
    let types = ["f32", "u32", "i32", "[f32; 4]", "Inner"];
    let fields: String =
        (0..10).map(|at| format!("pub f{at}: {},", types[at % types.len()])).collect();
    let head = format!("#[derive(Clone, Copy, {derive})] #[repr(C)] pub struct");
    let structs = (0..200).map(|at| format!("{head} S{at} {{ {fields} }}\n"));
    structs.chain([format!("{head} Inner(u32);")]).collect()
}

fn main() {
    let peers = "bytemuck = { version = \"1\", features = [\"derive\"] }\nserde = { version = \"1\", features = [\"derive\"] }";
    let scratch = Scratch::new("derive-time", peers);
    let times = interleaved::<4>(7, |at| {
        scratch.write("src/lib.rs", &source(DERIVES[at]));
        seconds(|| scratch.cargo(&["build", "--features", "device-repr/cudarc"]))
    });
    for (derive, time) in DERIVES.iter().zip(times) {
        println!("{time:5.2} s  {:4.2} of serde's  Clone, Copy, {derive}", time / times[3]);
    }
}
