//! Kernels that read a few aligned elements, and the last of them only behind a guard. Compilers take
//! that one from the same wide load as the others, and may then compute with it before the guard.

use device_repr::DryRun;
use device_repr_tests::dry_run::cases::finding_names;
use device_repr_tests::tools::Compiler;

/// Each type with its size.
const TYPES: [(&str, usize); 7] = [
    ("signed char", 1),
    ("unsigned char", 1),
    ("short", 2),
    ("int", 4),
    ("float", 4),
    ("long long", 8),
    ("double", 8),
];

/// `s` is the sum of the elements that are always read, and `LAST` is read only if `GUARD` holds.
const USES: [&str; 16] = [
    "if (GUARD) y[0] = s + LAST;",
    "if (GUARD) s += LAST; y[0] = s;",
    "y[0] = s; if (GUARD) y[1] = LAST;",
    "y[0] = GUARD ? s * LAST : p[0];",
    "y[0] = GUARD ? LAST : s;",
    "y[0] = s + (GUARD ? LAST : 0);",
    "y[0] = s * (GUARD ? LAST : 1);",
    "y[0] = GUARD && LAST > s ? LAST : s;",
    "y[0] = s + (GUARD && LAST > 0);",
    "y[0] = s + (!(GUARD) || LAST > 0);",
    "if (GUARD && LAST > 0) y[0] = s; else y[1] = s;",
    "y[0] = s; if (!(GUARD)) return; y[1] = s - LAST;",
    "if (n > -9) y[0] = s + (GUARD ? LAST : 0);",
    "T t = 0; if (GUARD) t = LAST; for (int i = 0; i < m; i++) y[i] = s * t + i;",
    "for (int i = 0; i < m; i++) { s *= 3; if (GUARD) s += LAST; } y[0] = s;",
    "T t = s; if (GUARD) { t = LAST; y[1] = s; } y[0] = t;",
];

/// Both `n > 3` and `n - 4 >= 0` hold for 4 and not for 3. The third depends on data.
const GUARDS: [&str; 3] = ["n > 3", "((n - 4) >> 31) == 0", "p[0] < 0"];

/// Where the elements are, for a pointer `p`.
const PLACES: [&str; 2] = [
    "const T* p = (const T*)__builtin_assume_aligned(x, 32);",
    "extern __shared__ __attribute__((aligned(16))) char room[]; const T* p = (const T*)room;",
];

const PRELUDE: &str = "#ifdef __clang__
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#endif
";

struct Kernel {
    name: String,
    source: String,
    /// The bytes that are always read, and those of one element.
    always: usize,
    element: usize,
    is_shared: bool,
    depends_on_data: bool,
}

fn kernels() -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for (ty, element) in TYPES {
        for (count, place) in [(3, 0), (3, 1), (1, 0), (7, 0)] {
            let sum = Vec::from_iter((0..count).map(|index| format!("p[{index}]"))).join(" + ");
            for (body, guard) in USES.iter().flat_map(|body| GUARDS.map(|guard| (body, guard))) {
                let name = format!("k{}", kernels.len());
                let body = body.replace("GUARD", guard).replace("LAST", &format!("p[{count}]"));
                let source = format!(
                    "extern \"C\" __global__ void {name}({ty}* y, const {ty}* x, int n, int m) \
                     {{ typedef {ty} T; {} T s = {sum}; {body} }}\n",
                    PLACES[place]
                );
                let (is_shared, depends_on_data) = (place == 1, guard.contains("p["));
                let always = count * element;
                kernels.push(Kernel { name, source, always, element, is_shared, depends_on_data });
            }
        }
    }
    kernels
}

impl Kernel {
    /// Whether a launch with `n` is refused, if there are only `bytes` to read.
    fn is_refused(&self, launch: &DryRun, n: i32, bytes: usize) -> bool {
        let mut launch = launch.clone();
        let (y, x) = (launch.buffer_mut::<u8>(64), launch.buffer::<u8>(bytes));
        launch.shared_mem_bytes(if self.is_shared { bytes as u32 } else { 0 });
        !finding_names(&launch.arg(&y).arg(&x).arg(&n).arg(&2).run().unwrap()).is_empty()
    }
}

#[test]
#[ignore = "needs the CUDA compilers"]
fn an_element_behind_a_guard_counts_only_where_the_guard_holds() {
    let kernels = kernels();
    let source = kernels.iter().fold(PRELUDE.to_owned(), |all, kernel| all + &kernel.source);
    for (compiler, sm) in [(Compiler::Nvcc, 120), (Compiler::Nvcc, 80), (Compiler::Clang, 90)] {
        let ptx = compiler.expect(&source, sm, &[]);
        // Each kernel is given alone, so that the whole file is not read for each.
        let mut parts = ptx.split(".visible .entry ");
        let declarations = parts.next().unwrap();
        let (mut false_alarms, mut short, mut caught) = (Vec::new(), 0, 0);
        for (kernel, body) in kernels.iter().zip(parts) {
            let launch = DryRun::new(format!("{declarations}.entry {body}"), &kernel.name).unwrap();
            if kernel.is_refused(&launch, 3, kernel.always) {
                false_alarms.push(kernel.source.as_str());
            }
            assert!(!kernel.is_refused(&launch, 4, kernel.always + kernel.element));
            if !kernel.depends_on_data {
                short += 1;
                caught += usize::from(kernel.is_refused(&launch, 4, kernel.always));
            }
        }
        let (total, refused) = (kernels.len(), false_alarms.len());
        println!("{compiler:?}, sm_{sm}: {refused} of {total} refused; {caught} of {short} caught");
        assert!(false_alarms.is_empty(), "{}", false_alarms.concat());
        assert!(caught >= short * 95 / 100);
    }
}
