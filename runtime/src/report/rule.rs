//! Every finding's name and class. `docs/findings.md` explains each, and
//! `tests/tests/gpu/findings.txt` has an example of each one's message.

/// How bad a finding is, which decides its level under a policy. The worst comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Class {
    /// No policy lets it through: the driver would read or write out of bounds or has refused, or a safe
    /// launch could not keep its promise.
    Fatal,
    Wrong,
    /// Works by luck.
    Lucky,
    /// Works, and is worth a word.
    Doubtful,
    /// Common and correct, and can hide a mistake.
    Permitted,
}

macro_rules! rules {
    ($($class:ident { $($rule:ident $name:literal)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum Rule {
            $($($rule,)*)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$($(Self::$rule,)*)*];

            pub const fn name(self) -> &'static str {
                match self {
                    $($(Self::$rule => $name,)*)*
                }
            }

            pub const fn class(self) -> Class {
                match self {
                    $($(Self::$rule)|* => Class::$class,)*
                }
            }
        }
    };
}

rules! {
    Fatal {
        MissingArgument "missing-argument"
        ArgumentTooSmall "argument-too-small"
        SymbolSize "symbol-size"

        EmptyLaunch "empty-launch"
        DimensionLimit "dimension-limit"
        BlockOverBounds "block-over-bounds"
        BlockNotRequired "block-not-required"
        TooManyRegisters "too-many-registers"
        ClusterSize "cluster-size"
        SharedMemory "shared-memory"
        CooperativeGrid "cooperative-grid"
        ForeignStream "foreign-stream"
        TrackedCapture "tracked-capture"

        RawAddress "raw-address"
        RestrictedElement "restricted-element"
        SafeCapture "safe-capture"
        PerThreadStream "per-thread-stream"

        NotLent "not-lent"
        NotRecorded "not-recorded"
        OutsideRecording "outside-recording"
    }
    Wrong {
        ArgumentTooLarge "argument-too-large"
        ArgumentKind "argument-kind"
        BufferElement "buffer-element"
        FieldOffset "field-offset"
        FieldWidth "field-width"
        FieldKind "field-kind"
        FieldInHostPadding "field-in-host-padding"
        VariantValue "variant-value"
        UnknownVariant "unknown-variant"
        TypesSwapped "types-swapped"

        IntegerOverflow "integer-overflow"
        MisalignedBuffer "misaligned-buffer"
        UnreachableBuffer "unreachable-buffer"
        LengthForPointer "length-for-pointer"

        NullAccess "null-access"
        MisalignedAccess "misaligned-access"
        UnknownAddress "unknown-address"
        FailedAssert "failed-assert"
    }
    Lucky {
        Alignment "alignment"
        ExtraArgument "extra-argument"
        PointerForInteger "pointer-for-integer"
        WiderInteger "wider-integer"

        SignChange "sign-change"

        OutOfBounds "out-of-bounds"
        SharedMemoryOverrun "shared-memory-overrun"
        LocalOverrun "local-overrun"
        WriteThroughSharedBorrow "write-through-shared-borrow"
    }
    Doubtful {
        Signedness "signedness"
        MutableForConst "mutable-for-const"
        FieldInKernelPadding "field-in-kernel-padding"
        PossibleFiller "possible-filler"
        PossibleSwap "possible-swap"
        Reinterpreted "reinterpreted"
        ArrayShape "array-shape"

        OverAlignedParameter "over-aligned-parameter"
        LargeParameters "large-parameters"
        WarpidRead "warpid-read"
        ArchitecturesDisagree "architectures-disagree"

        OutsideView "outside-view"
        GridTooSmall "grid-too-small"
        IndexOverflow "index-overflow"
    }
    Permitted {
        NoDebugTypes "no-debug-types"
        IntegerForPointer "integer-for-pointer"
        BytesForPointer "bytes-for-pointer"
        SharedForMutable "shared-for-mutable"
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::Rule;

    /// `tests/tests/gpu/findings.rs` goes on to test that each finding in the manual fires.
    #[test]
    fn the_manual_lists_every_finding_with_its_class() {
        let mut documented = BTreeSet::new();
        for line in include_str!("../../../docs/findings.md").lines() {
            if let Some((name, rest)) =
                line.strip_prefix("| `").and_then(|row| row.split_once("` | "))
            {
                let class = rest.split(' ').next().unwrap();
                documented.insert(format!("{name} {class}"));
            }
        }
        let row = |rule: &Rule| format!("{} {:?}", rule.name(), rule.class()).to_lowercase();
        let real: BTreeSet<_> = Rule::ALL.iter().map(row).collect();
        let differences: Vec<_> = real.symmetric_difference(&documented).collect();
        assert!(differences.is_empty(), "only the code or only the manual has {differences:?}");
    }
}
