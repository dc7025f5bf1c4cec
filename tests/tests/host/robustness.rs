//! Damaged and hostile input gives an error or a result, never a panic or a hang.

use device_repr::{DevicePointer, Error, Signatures};
use device_repr_tests::fixtures::*;
use device_repr_tests::has_note;
use device_repr_tests::robustness::{exercise, with_comment, with_mangled_name};

const FIXTURES: [&str; 6] = [
    CASES_TYPED,
    CASES_MANGLED,
    LIBRARY_DEBUG,
    TRITON_COPY_TILE,
    RUST_DEBUG,
    include_str!("../../kernels/formats/details-2.ptx"),
];

#[test]
fn truncations() {
    for fixture in FIXTURES {
        let cuts = (0..fixture.len()).step_by(fixture.len() / 150);
        let read: Vec<_> = cuts.map(|end| exercise(&fixture.as_bytes()[..end])).collect();
        assert!(read.contains(&true) && read.contains(&false));
    }
}

#[test]
fn mutations() {
    let mut random = fastrand::Rng::with_seed(2026);
    for fixture in FIXTURES {
        let digits: Vec<_> =
            fixture.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect();
        let read = (0..200).filter(|_| {
            let mut bytes = fixture.as_bytes().to_vec();
            for _ in 0..random.usize(1..4) {
                // Changed numbers get past the parser, to the readers of types.
                let digit = digits[random.usize(..digits.len())].min(bytes.len() - 1);
                let (anywhere, byte) = (random.usize(..bytes.len()), random.u8(..128));
                match random.u8(..6) {
                    0 => bytes[anywhere] = byte,
                    1 => _ = bytes.remove(anywhere),
                    2 => _ = bytes.splice(digit..digit, *b"99999999999"),
                    _ => bytes[digit] = b'0' + byte % 10,
                }
            }
            exercise(&bytes)
        });
        assert!(read.count() > 50);
    }
}

/// A comment in which each type holds the one before it `copies` times, and `k` points to the last.
fn nested(depth: usize, copies: usize) -> Vec<u8> {
    let mut lines = "t float 4 float\n".to_owned();
    for id in 1..=depth {
        let size = 4 * copies.pow(id as u32 - 1);
        let members: String = (0..copies).map(|at| format!(" m{at} {} {id}", at * size)).collect();
        lines += &format!("t T{id} {} struct{members}\n", size * copies);
    }
    with_comment(
        format!("{lines}t - 8 pointer {} 0\nk k i8/8 a {} i8/8 - 0 a8/4 - 0", depth + 1, depth + 2)
            .as_bytes(),
    )
}

#[test]
fn nesting_is_taken_up_to_its_limit_and_refused_beyond() {
    assert!(exercise(&nested(255, 1)));
    assert!(matches!(Signatures::from_ptx(nested(256, 1)), Err(Error::Limit { limit: 256, .. })));
}

#[test]
fn a_billion_leaves_cost_no_more_than_their_declarations() {
    let signatures = Signatures::from_ptx(nested(30, 2)).unwrap();
    let kernel = &signatures.kernels()[0];
    let report = kernel.check::<(DevicePointer<[f32; 1 << 30]>, u64, [u32; 2])>();
    assert!(report.findings().is_empty() && !has_note(&report, "too many parts"), "{report}");
    assert!(kernel.check::<(DevicePointer<[i32; 1 << 30]>, u64, [u32; 2])>().is_refused());
    assert!(kernel.to_string().lines().count() < 600);
}

#[test]
fn too_many_types_and_too_large_a_file_are_refused() {
    let members = " a 0 0".repeat(1 << 20);
    assert!(matches!(
        Signatures::from_ptx(with_comment(format!("t T 1 union{members}").as_bytes())),
        Err(Error::Limit { .. })
    ));
    assert!(matches!(Signatures::from_ptx(vec![0; (1 << 30) + 1]), Err(Error::Limit { .. })));
}

#[test]
fn a_name_that_doubles_at_each_step_is_left_mangled() {
    let digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ".chars();
    let steps: String = digits.map(|step| format!("S_IS{step}_S{step}_E")).collect();
    let ptx = with_mangled_name(format!("1k1PIiiE{steps}").as_bytes());
    assert!(Signatures::from_ptx(&ptx).unwrap().kernels()[0].name().starts_with("_Z"));
}
