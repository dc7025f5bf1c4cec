//! The self-test passes for right types, and names the field of a wrong header.

use device_repr::{
    DeviceOption, DeviceRepr, Error, Float3, Header, best_aligned, self_test, self_test_against,
};
use device_repr_tests::gpu::Gpu;

use crate::arguments::Everything;

#[derive(DeviceRepr)]
#[repr(u8)]
#[allow(dead_code)]
enum Command {
    Stop,
    Move(best_aligned!(Float3), u8),
    Wait(u8, DeviceOption<u64>),
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Script {
    id: u32,
    width: i32,
    height: i32,
    commands: [Command; 2],
}

#[test]
#[ignore = "needs NVRTC"]
fn right_types_pass() {
    let gpu = Gpu::with_tools();
    self_test::<Everything>(&gpu.context).unwrap();
    self_test::<Script>(&gpu.context).unwrap();
    self_test::<[u16; 3]>(&gpu.context).unwrap();
    self_test::<()>(&gpu.context).unwrap();
}

#[test]
#[ignore = "needs NVRTC"]
fn a_wrong_header_fails_on_the_right_field() {
    let gpu = Gpu::with_tools();
    let header = Header::definitions().with::<Script>().generate().unwrap();
    let header: String =
        header.split_inclusive('\n').filter(|line| !line.starts_with("static_assert")).collect();
    let cases = [
        ("int width;\n    int height;", "int height;\n    int width;", "Script.width"),
        ("int height;", "float height;", "Script.height"),
        ("Command commands[2];", "char extra[99]; Command commands[2];", "Script.commands[0].tag"),
    ];
    for (right, wrong, expected) in cases {
        let error =
            unsafe { self_test_against::<Script>(&gpu.context, &header.replace(right, wrong)) }
                .unwrap_err();
        println!("{error}");
        assert!(matches!(&error, Error::SelfTest { field, .. } if field == expected), "{error}");
    }
}
