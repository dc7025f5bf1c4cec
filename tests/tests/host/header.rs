//! A header's names, order and staleness. `tools` compiles headers.

#![allow(dead_code)]

use device_repr::{DeviceRepr, Error, Header};
use device_repr_tests::shared_types::{Circle, Figure, World};

#[test]
fn the_text_is_the_same_in_any_order_of_additions() {
    let one = Header::definitions().with::<World>().with::<Circle>().with::<Figure>();
    let other =
        Header::definitions().with::<Figure>().with::<Figure>().with::<Circle>().with::<World>();
    assert_eq!(one.generate().unwrap(), other.generate().unwrap());
}

#[test]
fn names_follow_the_stated_rules() {
    let text = Header::definitions().with::<World>().generate().unwrap();
    for expected in [
        "struct Graph_u8x2_neg1;",
        "unsigned char class_;",
        "NULL_ = 0",
        "double _1;",
        "Edge (*edges)[2];",
        "Complex_f64 z;",
        "int2 scratch[2];",
        "Wrapped* later;",
        "unsigned int hash;",
        "unsigned int* counter;",
        "float3 lanes;",
    ] {
        assert!(text.contains(expected), "{expected} is not in {text}");
    }
}

#[test]
fn a_name_of_the_c_library_changes_only_where_it_would_clash() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    #[allow(non_camel_case_types, non_snake_case)]
    struct timespec {
        time: u8,
        INT_MAX: u8,
        __pad: u8,
        __host__: u8,
    }
    let text = Header::definitions().with::<timespec>().generate().unwrap();
    let fields = ["time", "INT_MAX_", "__pad", "rs__host__"];
    let fields = fields.map(|name| format!("    unsigned char {name};\n")).concat();
    assert!(text.contains(&format!("struct timespec_ {{\n{fields}}};")), "{text}");

    let text = Header::assertions().with::<timespec>().generate().unwrap();
    assert!(text.contains("sizeof(timespec) == 4"), "{text}");
}

#[test]
fn what_cpp_cannot_have_is_an_error() {
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Circle(f64);
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Twice {
        new: u8,
        new_: u8,
    }
    #[derive(DeviceRepr)]
    #[repr(C)]
    struct Foreign {
        größe: u8,
    }
    #[derive(DeviceRepr)]
    #[repr(C, u8)]
    enum Tag {
        Some(u8),
    }
    #[derive(DeviceRepr)]
    #[repr(u128)]
    enum Wide {
        One = 1,
    }

    let cases = [
        (Header::definitions().with::<Circle>().with::<Figure>(), "both `Circle`"),
        (Header::definitions().with::<Twice>(), "both `new_`"),
        (Header::definitions().with::<Foreign>(), "not ASCII"),
        (Header::definitions().with::<Tag>(), "a member of its own name"),
        (Header::definitions().with::<Wide>(), "128-bit tag"),
    ];
    for (header, cause) in cases {
        assert!(
            matches!(header.generate(), Err(Error::Header { problem, .. }) if problem.contains(cause))
        );
    }
}

#[test]
fn a_stale_header_fails_with_a_diff() {
    let (header, file) =
        (Header::definitions().with::<Circle>(), tempfile::NamedTempFile::new().unwrap());
    let text = header.generate().unwrap();
    std::fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    header.assert_current(&file);
    if std::env::var_os("DEVICE_REPR_UPDATE").is_none() {
        std::fs::write(&file, text.replace("float radius", "double radius")).unwrap();
        let panic = std::panic::catch_unwind(|| header.assert_current(file.path())).unwrap_err();
        assert!(
            panic
                .downcast_ref::<String>()
                .unwrap()
                .ends_with("\n-    double radius;\n+    float radius;")
        );
    }
}

#[test]
fn the_update_variable_rewrites_a_stale_header() {
    let header = Header::definitions().with::<Circle>();
    // The variable would reach every test of this process, so this test runs again in another.
    if let Some(path) = std::env::var_os("HEADER_TO_REWRITE") {
        return header.assert_current(path);
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "stale").unwrap();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .arg("the_update_variable_rewrites_a_stale_header")
        .env("HEADER_TO_REWRITE", file.path())
        .env("DEVICE_REPR_UPDATE", "1")
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(std::fs::read_to_string(&file).unwrap(), header.generate().unwrap());
}
