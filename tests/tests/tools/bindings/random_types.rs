//! Random C++ types against their generated Rust. nvcc itself states each size, alignment and
//! offset, in a table that it compiles, so a misread debug type cannot hide a wrong layout.
//! `RANDOM_TYPES` and `RANDOM_SEED` choose how many types, and which.

use std::process::Command;

use device_repr::Bindings;
use fastrand::Rng;

use super::crate_with;

const PRELUDE: &str = "#include <cuda_bf16.h>
#include <cuda_fp16.h>
enum Mode { MODE_A, MODE_B, MODE_C };
enum class Small : signed char { Low = -1, High = 1 };
enum Flags : unsigned short { One = 1, Two = 2, Four = 4 };
struct Nothing {};
template <class T, int N> struct Several { T items[N]; char last; };
#define OFFSET(T, field) (unsigned long long)&((T*)0)->field
";

/// A type, and no less than its size.
const LEAVES: [(&str, usize); 25] = [
    ("bool", 1),
    ("char", 1),
    ("short", 2),
    ("int", 4),
    ("unsigned", 4),
    ("long long", 8),
    ("__int128", 16),
    ("float", 4),
    ("double", 8),
    ("__half", 2),
    ("__half2", 4),
    ("__nv_bfloat16", 2),
    ("uchar3", 3),
    ("short4", 8),
    ("float2", 8),
    ("float3", 12),
    ("float4", 16),
    ("double2", 16),
    ("Mode", 4),
    ("Small", 1),
    ("Flags", 2),
    ("Nothing", 1),
    ("const float*", 8),
    ("void*", 8),
    ("Mode*", 8),
];

const BIT_FIELDS: [(&str, u32); 5] = [
    ("unsigned char", 8),
    ("short", 16),
    ("unsigned", 32),
    ("int", 32),
    ("unsigned long long", 64),
];

/// Keeps each type within a kernel's parameters.
const HEAVIEST_MEMBER: usize = 500;

struct CppType {
    /// With its namespace.
    name: String,
    definition: String,
    /// Those that have an offset, its base's among them.
    fields: Vec<String>,
    can_be_base: bool,
    /// No less than its size.
    weight: usize,
}

impl CppType {
    fn random(random: &mut Rng, earlier: &[Self]) -> Self {
        let (number, is_union) = (earlier.len(), random.u8(..7) == 0);
        let light: Vec<_> = earlier.iter().filter(|ty| ty.weight < HEAVIEST_MEMBER).collect();
        let base = random.choice(&light).filter(|base| base.can_be_base);
        let base = base.filter(|_| !is_union && random.u8(..3) == 0);
        let mut fields = base.map_or(Vec::new(), |base| base.fields.clone());
        let mut weight = 64 + base.map_or(0, |base| base.weight);
        // Where packing meets inheritance, nvcc 13 can give a parameter another size than `sizeof`.
        // No Rust type can then be right, so a packed type neither has a base nor is one.
        let can_pack = base.is_none();

        let mut members = String::new();
        for index in 0..random.usize(1..6) {
            let field = format!("f{number}_{index}");
            if random.u8(..6) == 0 {
                let (ty, bits) = random.choice(BIT_FIELDS).unwrap();
                members += &format!("{ty} {field} : {}; ", random.u32(1..=bits));
                weight += 8;
                continue;
            }
            let (ty, size) = member_type(random, &light);
            let len = if size < 100 && random.u8(..4) == 0 { random.usize(1..5) } else { 0 };
            let suffix = if len == 0 { String::new() } else { format!("[{len}]") };
            let attribute = match random.u8(..20) {
                0 => format!(" __attribute__((aligned({})))", 1 << random.u32(1..6)),
                1 if can_pack => " __attribute__((packed))".to_owned(),
                _ => String::new(),
            };
            let declare = |name: &str| format!("{ty} {name}{suffix}{attribute};");
            let (own, alias) = (declare(&field), declare(&format!("alias_{field}")));
            // Only a union of leaves is sure to become a plain field.
            let can_alias = !is_union && ty != "Nothing" && LEAVES.contains(&(&ty, size));
            members += &match random.u8(..8) {
                0 if can_alias => format!("union {{ {own} {alias} }}; "),
                1 if can_alias => format!("union {{ {alias} struct {{ {own} }}; }}; "),
                _ => format!("{own} "),
            };
            weight += size * len.max(1) + 32;
            fields.push(field);
        }

        let keyword = if is_union { "union" } else { "struct" };
        let inherits = base.map_or(String::new(), |base| format!(" : {}", base.name));
        let body = format!("T{number}{inherits} {{ {members}}};");
        let mut definition = match random.u8(..10) {
            0 if can_pack => format!("{keyword} __attribute__((packed)) {body}"),
            1 => format!("{keyword} __attribute__((aligned({}))) {body}", 1 << random.u32(..7)),
            2 if can_pack => {
                let packing = 1 << random.u32(..3);
                format!("\n#pragma pack(push, {packing})\n{keyword} {body}\n#pragma pack(pop)\n")
            }
            _ => format!("{keyword} {body}"),
        };
        let mut name = format!("T{number}");
        if random.u8(..5) == 0 {
            (name, definition) =
                (format!("ns::{name}"), format!("namespace ns {{ {definition} }}"));
        }
        let can_be_base = !is_union && !definition.contains("pack");
        Self { name, definition, fields, can_be_base, weight }
    }
}

fn member_type(random: &mut Rng, earlier: &[&CppType]) -> (String, usize) {
    let (leaf, size) = random.choice(LEAVES).unwrap();
    match (random.u8(..8), random.choice(earlier)) {
        (0 | 1, Some(ty)) => (ty.name.clone(), ty.weight),
        (2, Some(ty)) => (format!("{}*", ty.name), 8),
        (3, _) => (format!("Several<{leaf}, {}>", random.usize(1..4)), 4 * size),
        _ => (leaf.to_owned(), size),
    }
}

/// The numbers of the table `facts` in `ptx`, which spells them as bytes.
fn facts(ptx: &str) -> Vec<u16> {
    let (_, table) = ptx.split_once(" facts[").unwrap();
    let (_, table) = table.split_once('{').unwrap();
    let (table, _) = table.split_once('}').unwrap();
    let bytes: Vec<u8> = table.split(',').map(|byte| byte.trim().parse().unwrap()).collect();
    bytes.chunks_exact(2).map(|pair| u16::from_le_bytes([pair[0], pair[1]])).collect()
}

const CHECK: &str = r#"
mod kernels;
use device_repr::{DeviceLayout, DevicePointer, Policy, Signatures};
use kernels::*;

fn check<T: DeviceLayout>(signatures: &Signatures, name: &str) {
    let kernel = signatures.kernel(name).unwrap();
    let report = kernel.check_with::<(T, DevicePointer<T>)>(&Policy::strict());
    if !report.findings().is_empty() { println!("{report}") }
}
"#;

#[test]
#[ignore = "needs the CUDA compilers"]
fn generated_types_have_nvccs_layout_and_no_finding() {
    let setting =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let mut random = Rng::with_seed(setting("RANDOM_SEED", 1));
    let mut types = Vec::new();
    for _ in 0..setting("RANDOM_TYPES", 500) {
        types.push(CppType::random(&mut random, &types));
    }

    // Each question is asked in C++ and in Rust.
    let (mut source, mut questions, mut checks) = (PRELUDE.to_owned(), Vec::new(), String::new());
    for (number, CppType { name, definition, fields, .. }) in types.iter().enumerate() {
        source += &format!(
            "{definition}\nextern \"C\" __global__ void k{number}({name} value, {name}* out) \
             {{ *(char*)out = *(char*)&value; }}\n"
        );
        questions.push((format!("sizeof({name})"), format!("size_of::<T{number}>()")));
        questions.push((format!("alignof({name})"), format!("align_of::<T{number}>()")));
        for field in fields {
            let in_rust = format!("core::mem::offset_of!(T{number}, {field})");
            questions.push((format!("OFFSET({name}, {field})"), in_rust));
        }
        checks += &format!("check::<T{number}>(&signatures, \"k{number}\");\n");
    }
    let (in_cpp, in_rust): (Vec<_>, Vec<_>) = questions.into_iter().unzip();
    // The last entry keeps nvcc from dropping zeros at the end.
    source += &format!("__device__ unsigned short facts[] = {{ {}, 0xffff }};", in_cpp.join(", "));

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("types.cu"), &source).unwrap();
    let mut nvcc = Command::new("nvcc");
    nvcc.current_dir(&folder).args(["-ptx", "-w", "-arch=sm_80", "types.cu"]);
    let ptx = device_repr::toolchain::nvcc(&nvcc).unwrap();
    let bindings = Bindings::new().image("random", ptx.as_bytes()).generate().unwrap();
    let program = format!(
        "{CHECK}
        const FACTS: &[usize] = &[{}];
        fn main() {{
            let signatures = Signatures::from_image(Kernels::K0.image()).unwrap();
            {checks}
            FACTS.iter().for_each(|fact| println!(\"{{fact}}\"));
        }}",
        in_rust.join(",\n")
    );
    let scratch = crate_with("random-bindings", &bindings, &program);
    scratch.write("types.cu", &source);
    let printed = scratch.cargo(&["run", "--quiet"]);

    let found: Result<Vec<u16>, _> = printed.lines().map(str::parse).collect();
    let found = found.unwrap_or_else(|_| panic!("there are findings:\n{printed}"));
    let expected = facts(&ptx);
    assert_eq!((found.len(), expected.len()), (in_cpp.len(), in_cpp.len() + 1));
    for ((question, found), expected) in in_cpp.iter().zip(found).zip(expected) {
        assert_eq!(found, expected, "{question}");
    }
    println!("{} types agree on {} sizes, alignments and offsets", types.len(), in_cpp.len());
}
