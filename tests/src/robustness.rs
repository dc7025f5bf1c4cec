//! What the fuzz targets and the seeded tests do with an input: everything, short of a panic.

use device_repr::{DeviceOption, DevicePointer, DeviceRepr, Float3, Policy, Signatures};

#[derive(DeviceRepr)]
#[repr(C)]
struct Node {
    next: DevicePointer<Node>,
    width: DeviceOption<u8>,
    points: [Float3; 1000],
}

/// Reads `ptx`, and draws, finds, checks, lints and annotates what it has. Returns whether it read.
pub fn exercise(ptx: &[u8]) -> bool {
    let Ok(signatures) = Signatures::from_ptx(ptx).map_err(|error| error.to_string()) else {
        return false;
    };
    exercise_signatures(&signatures);
    std::hint::black_box(format!("{:?}", device_repr::lint(ptx, &Policy::default())));
    if let Ok(annotated) = device_repr::annotate(ptx, ptx) {
        Signatures::from_ptx(annotated).expect("what we write can be read");
    }
    true
}

/// Reads and lints `file`, as a whole and for two devices. Returns whether the whole was read.
pub fn exercise_binary(file: &[u8]) -> bool {
    let whole = Signatures::from_image(file);
    let is_read = whole.is_ok();
    let for_devices = [(8, 6), (9, 0)].map(|device| Signatures::from_image_for(file, device));
    for result in for_devices.into_iter().chain([whole]) {
        match result {
            Ok(signatures) => exercise_signatures(&signatures),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
    std::hint::black_box(format!("{:?}", device_repr::lint(file, &Policy::default())));
    is_read
}

fn exercise_signatures(signatures: &Signatures) {
    type Pointer = DevicePointer<Node>;
    let mut text = format!("{:?}", signatures.kernel("scale").err());
    for kernel in signatures.kernels().iter().take(50) {
        text += &kernel.to_string();
        text += &kernel.check::<(Pointer, Pointer, DeviceOption<f32>)>().to_string();
        text += &kernel.check::<(Node, DevicePointer<f32>, Node)>().to_string();
        text += &kernel.check::<(DeviceOption<f32>, u128, ())>().to_string();
        text += &kernel.check::<(DevicePointer<[[u16; 7]; 1000]>,)>().to_string();
    }
    for symbol in signatures.symbols().iter().take(50) {
        text += &format!("{symbol}{}", symbol.check::<Node>());
    }
    std::hint::black_box(text);
}

const KERNEL: &str =
    ".version 8.0\n.entry NAME(.param .u64 a, .param .u64 b, .param .align 4 .b8 c[8]) {}\n";

/// A file with a kernel called `_Z` and `name`.
pub fn with_mangled_name(name: &[u8]) -> Vec<u8> {
    KERNEL.replace("NAME", &format!("_Z{}", String::from_utf8_lossy(name))).into()
}

/// A file with a kernel `k`, and `lines` as its type comment.
pub fn with_comment(lines: &[u8]) -> Vec<u8> {
    let lines = String::from_utf8_lossy(lines).replace('\n', "\n// ");
    format!(
        "{}// device-repr:types 1\n// {lines}\n// device-repr:end\n",
        KERNEL.replace("NAME", "k")
    )
    .into()
}

/// A file with a kernel `k` and debug sections: two bytes of `bytes` give the length of the abbreviations
/// that follow, and the rest are the entries.
pub fn with_dwarf(bytes: &[u8]) -> Vec<u8> {
    let (length, rest) = bytes.split_first_chunk().unwrap_or((&[0, 0], &[]));
    let (abbrev, info) = rest.split_at(rest.len().min(u16::from_le_bytes(*length).into()));
    let section = |name: &str, bytes: &[u8]| {
        let values: String = bytes.iter().map(|byte| format!(".b8 {byte}\n")).collect();
        format!(".section .{name} {{\n{values}}}\n")
    };
    [KERNEL.replace("NAME", "k"), section("debug_abbrev", abbrev), section("debug_info", info)]
        .concat()
        .into()
}
