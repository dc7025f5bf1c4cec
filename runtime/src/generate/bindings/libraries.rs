//! Which kernels come from the libraries in CUDA's own headers: CUB, Thrust and libcu++.
//!
//! A compiled file does not say which header a kernel is from, and anyone may call a namespace
//! `cuda`. But each library puts an inline namespace with its version inside its own, and no user
//! writes that.

/// Whether the kernel with the mangled name `symbol` is of one of those libraries.
pub(super) fn has_kernel(symbol: &str) -> bool {
    has_name(&qualified_name(symbol))
}

/// The same for a name, which is given as its namespaces and then itself.
pub(super) fn has_name(parts: &[&str]) -> bool {
    let has_version = |name: &str, starts: &[&str]| {
        let mut rests = starts.iter().filter_map(|start| name.strip_prefix(start));
        rests.any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    // A macro can put CUB and Thrust inside a namespace of the user's.
    let is_versioned = parts.windows(3).any(|window| match *window {
        ["cub", inner, _] => has_version(inner, &["CUB_", "_V_"]),
        ["thrust", inner, _] => has_version(inner, &["THRUST_", "_V_"]) || inner == "cuda_cub",
        _ => false,
    });
    is_versioned
        || match parts {
            ["cuda", inner @ .., _] => inner.iter().any(|name| has_version(name, &["__"])),
            // That macro can leave the version out, and old toolkits have none.
            [.., "cub", name] | [.., "cub", "detail", name] | [.., "cub", "detail", _, name] => {
                *name == "EmptyKernel" || (name.starts_with("Device") && name.ends_with("Kernel"))
            }
            _ => false,
        }
}

/// The namespaces and the name that begin a mangled `symbol`. Its template arguments do not count,
/// and may be more than the demangler reads.
pub(super) fn qualified_name(symbol: &str) -> Vec<&str> {
    // `-rdc=true` puts `__nv_static_<length>__<id>_` before the name of a `static` kernel.
    let without_id = || {
        let (length, rest) = symbol.strip_prefix("__nv_static_")?.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    };
    let Some(rest) = without_id().unwrap_or(symbol).strip_prefix("_Z") else { return Vec::new() };
    let (mut rest, most) = rest.strip_prefix('N').map_or((rest, 1), |rest| (rest, usize::MAX));
    let next = || {
        let counted = rest.strip_prefix('L').unwrap_or(rest);
        let after = counted.trim_start_matches(|c: char| c.is_ascii_digit());
        let name;
        (name, rest) = after.split_at_checked(counted.strip_suffix(after)?.parse().ok()?)?;
        Some(name)
    };
    // nvcc makes up these two, for an anonymous namespace and for what is `static`.
    let is_written =
        |name: &&str| !name.starts_with("_GLOBAL__N") && !name.starts_with("_INTERNAL_");
    std::iter::from_fn(next).take(most).filter(is_written).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_by_its_version_and_not_by_its_name() {
        let cases = [
            ("_ZN3cub17CUB_300001_SM_8006detail11EmptyKernelIvEEvv", true),
            ("_ZN3cub16_V_300500_SM_8006detail8for_each13static_kernelIiEEvT_", true),
            ("_ZN4mine3cub17CUB_300001_SM_8001kIiEEvv", true),
            ("_ZN4mine3cub6detail4scan20DeviceScanInitKernelIiEEvT_i", true),
            ("_ZN3cub18DeviceReduceKernelIiEEvv", true),
            ("_ZN6thrust8cuda_cub4core13_kernel_agentIiEEvv", true),
            ("_ZN6thrust23THRUST_300001_SM_800_NS1kIiEEvv", true),
            ("_ZN4cuda3__417__kernel_launcherIiEEvT_", true),
            ("__nv_static_18__7fca5287_4_a_cu_k__ZN4cuda3__4L17__kernel_launcherIiEEvT_", true),
            ("_ZN4cuda5scaleEPf", false),
            ("_ZN4cuda6detail5scaleIfEEvPT_", false),
            ("_ZN5mylib4cuda3__15scaleEPf", false),
            ("_ZN3cub4mineEPf", false),
            ("_ZN6thrust6nozzleEPf", false),
            ("_Z4scanIN3cub17CUB_300001_SM_8003SumEEvT_", false),
            ("_Z3cub17CUB_300001_SM_8001a", false),
            ("_ZN99999999999999999999999a", false),
            ("cub", false),
        ];
        for (symbol, expected) in cases {
            assert_eq!(has_kernel(symbol), expected, "{symbol}");
        }
    }
}
