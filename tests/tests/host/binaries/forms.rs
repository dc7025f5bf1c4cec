//! Each form of a binary gives the best evidence that it holds.

use device_repr::{DevicePointer, DeviceRepr, Error, Evidence, Signatures};
use device_repr_tests::fatbin::{Entry, archive, entries, fatbin, field};
use device_repr_tests::fixtures::binary::*;
use device_repr_tests::fixtures::{DEVICE, LIBRARY_PLAIN};

use super::{kernel_names, sizes};
use crate::names;

#[derive(DeviceRepr)]
#[repr(C)]
struct Affine {
    scale: f32,
    shift: f32,
}

#[derive(DeviceRepr)]
#[repr(C)]
struct Swapped {
    shift: f32,
    scale: f32,
}

#[test]
fn every_form_gives_its_best_evidence() {
    let typed_cubins = fatbin(entries(TYPED).into_iter().filter(|entry| !entry.is_ptx()));
    let library = archive(&[b"not an object", OBJECT, OBJECT]);
    let cases: [(&[u8], Evidence, &[&str]); 9] = [
        (CUBIN, Evidence::Sizes, &["sm_90"]),
        (OLD_CUBIN, Evidence::Sizes, &["sm_86"]),
        (DEBUG_CUBIN, Evidence::Typed, &["sm_90"]),
        (LZ4, Evidence::Plain, &["sm_90", "sm_90 (PTX)"]),
        (ZSTD, Evidence::Plain, &["sm_80", "sm_80 (PTX)", "sm_86", "sm_90a", "sm_100f (PTX)"]),
        (TYPED, Evidence::Typed, &["sm_80", "sm_90", "sm_90 (PTX)"]),
        (&typed_cubins, Evidence::Typed, &["sm_80", "sm_90"]),
        (OBJECT, Evidence::Sizes, &["sm_80"]),
        (&library, Evidence::Sizes, &["sm_80"]),
    ];
    for (file, evidence, architectures) in cases {
        let signatures = Signatures::from_image(file).unwrap();
        assert_eq!(signatures.architectures(), architectures);
        let affine = signatures.kernel("affine").unwrap();
        assert_eq!((affine.evidence(), sizes(affine)), (evidence, vec![8, 8, 4]));
        assert_eq!(affine.bounds().max_block, Some([128, 1, 1]));
        let right = affine.check::<(DevicePointer<f32>, Affine, u32)>();
        assert!(right.findings().is_empty(), "{right}");
        let swapped = affine.check::<(DevicePointer<f32>, Swapped, u32)>();
        assert_eq!(swapped.is_refused(), evidence == Evidence::Typed, "{swapped}");

        let reset = signatures.kernel("reset").unwrap();
        assert_eq!(reset.evidence(), evidence.max(Evidence::Mangled));
        assert_eq!(names(&reset.check::<(DevicePointer<f32>, i16)>()), ["buffer-element"]);

        let mut symbols: Vec<_> =
            signatures.symbols().iter().map(|s| (s.name(), s.size())).collect();
        symbols.sort_unstable();
        assert_eq!(symbols, [("defaults", 8), ("launches", 4)]);
        let defaults = signatures.symbol("defaults").unwrap();
        assert!(defaults.check::<Affine>().findings().is_empty());
        assert_eq!(defaults.check::<Swapped>().is_refused(), evidence == Evidence::Typed);
    }
}

#[test]
fn a_cubin_shows_its_kernels_and_their_clusters() {
    let signatures = Signatures::from_image(CUBIN).unwrap();
    assert_eq!(
        kernel_names(&signatures),
        ["affine", "ns::reset<double>", "only_new", "store_index", "store_range", "warp_slot"]
    );
    assert_eq!(signatures.kernel("only_new").unwrap().bounds().cluster, Some([2, 1, 1]));
}

#[test]
fn types_give_a_cubin_back_its_alignments() {
    let signatures = Signatures::from_image_for(TYPED, (8, 0)).unwrap();
    let parameters = signatures.kernel("affine").unwrap().parameters();
    let aligns: Vec<_> = parameters.iter().map(|parameter| parameter.align()).collect();
    assert_eq!(aligns, [Some(8), Some(4), Some(4)]);
}

#[test]
fn ptx_is_an_image_and_a_binary_is_no_ptx() {
    let signatures = Signatures::from_image_for(LIBRARY_PLAIN, (7, 5)).unwrap();
    assert_eq!(signatures.architectures(), ["sm_90 (PTX)"]);
    assert_eq!(
        kernel_names(&signatures),
        kernel_names(&Signatures::from_ptx(LIBRARY_PLAIN).unwrap())
    );
    assert!(matches!(Signatures::from_ptx(LZ4), Err(Error::NotPtx { .. })));
}

#[test]
fn a_library_lists_equal_kernels_once_and_namesakes_apart() {
    let count = |members: &[&[u8]], name| {
        let signatures = Signatures::from_image(archive(members)).unwrap();
        kernel_names(&signatures).iter().filter(|found| **found == name).count()
    };
    assert_eq!(count(&[CUBIN, OLD_CUBIN, LZ4], "affine"), 1);
    assert_eq!(count(&[CUBIN, OLD_CUBIN, LZ4], "store_index"), 2);
}

#[test]
fn a_library_large_enough_for_threads_reads_the_same() {
    let module = fatbin([Entry::ptx(90, DEVICE)]);
    let mut library = [ZSTD, &[0; 8 << 20], &module, TYPED].concat();
    let listing = |file: &[u8]| {
        let signatures = Signatures::from_image(file).unwrap();
        signatures.kernels().iter().map(ToString::to_string).collect::<Vec<_>>()
    };
    assert_eq!(listing(&library), listing(&[ZSTD, &module, TYPED].concat()));
    library.extend(fatbin([Entry::cubin(90, &CUBIN[..100])]));
    assert!(matches!(Signatures::from_image(library), Err(Error::Binary { .. })));
}

#[test]
fn what_cannot_be_read_is_passed_over_and_named() {
    let compressed_anew = Entry::cubin(120, b"????").with(field::DECOMPRESSED_SIZE, 100);
    let file = fatbin([Entry::cubin(90, CUBIN), compressed_anew].into_iter().chain(entries(LTO)));
    let signatures = Signatures::from_image(&file).unwrap();
    assert_eq!(signatures.architectures(), ["sm_90", "sm_90 (LTO)", "sm_120"]);
    assert_eq!(signatures.unread().len(), 2);
    let error = signatures.kernel("elsewhere").unwrap_err().to_string();
    assert!(error.contains("sm_90 (LTO) shows no kernels until it is linked"), "{error}");

    let error = Signatures::from_image_for(&file, (12, 0)).unwrap_err().to_string();
    assert!(error.contains("the code for sm_120 is stored in a way"), "{error}");
    let library = Signatures::from_image_for([&file, LZ4].concat(), (12, 0)).unwrap();
    assert_eq!(library.kernel("affine").unwrap().evidence(), Evidence::Plain);
}
