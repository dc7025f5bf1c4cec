//! The dry run for a test or a command that has no GPU.

use std::fmt;

use device_repr_core::{DeviceLayout, DevicePointer};

use super::body::{Bodies, Body};
use super::launch::{Buffer, Launch};
use super::machine::value::Place;
use super::trace::Trace;
use super::usage::Origin;
use super::verdict::{Location, Memory};
use crate::argument::{Arguments, Prepared, Spec};
use crate::check::Policy;
use crate::check::geometry::{Geometry, Limits};
use crate::error::{Error, Result};
use crate::image::architecture::Architecture;
use crate::image::ptx::{Ptx, source};
use crate::image::target::{Device, Runnable};
use crate::image::{Signature, Signatures, binary, target};
use crate::model::Bytes;
use crate::report::{Finding, Report};

/// The distance between the addresses that are made up for buffers.
const SPACING: u64 = 1 << 48;
/// The longest buffer. It leaves room to misalign one, and for a pointer to its end.
const MAX_BYTES: u64 = SPACING / 2;
/// Twice what the driver takes. It bounds the memory that a damaged file can ask for.
const MAX_PARAMETER: usize = 1 << 16;

/// A launch to try without a GPU, to see how far the kernel reaches into each buffer.
///
/// A buffer is only a length here. [`buffer`](Self::buffer) and [`buffer_mut`](Self::buffer_mut)
/// return a pointer that stands for it, as an argument or at any depth inside one. The grid and the
/// block are 1 until they are set. [`args`](Self::args) also checks the arguments' types.
///
/// ```
/// use device_repr::DryRun;
///
/// // `fill(float* y) { y[threadIdx.x] = 0; }`
/// let ptx = ".version 8.0 .entry fill(.param .u64 y) {
///     .reg .b32 %i; .reg .b64 %y;
///     ld.param.u64 %y, [y]; mov.u32 %i, %tid.x; mad.wide.u32 %y, %i, 4, %y;
///     st.global.u32 [%y], 0;
/// }";
/// let mut launch = DryRun::new(ptx, "fill")?;
/// let y = launch.buffer_mut::<f32>(100);
/// let outcome = launch.block([128, 1, 1]).arg(&y).run()?;
///
/// assert_eq!(outcome.report().findings()[0].name(), "out-of-bounds");
/// assert_eq!(outcome.reach(y).bytes, 512);
/// # Ok::<(), device_repr::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DryRun {
    signature: Signature,
    body: Body,
    policy: Policy,
    /// Its `buffers` stay empty until it runs.
    launch: Launch,
    /// Whether a grid or a block has been set.
    has_shape: bool,
    buffers: Vec<StandIn>,
    /// The arguments whose types are checked, by their index.
    typed: Vec<(usize, &'static Spec)>,
    /// The indices of the arguments without a value.
    unknown: Vec<usize>,
}

/// What stands for a buffer: a made-up address, with no memory behind it.
#[derive(Clone, Copy, Debug)]
struct StandIn {
    address: u64,
    bytes: u64,
    element_size: usize,
    is_writable: bool,
}

/// What a [`DryRun`] found.
#[derive(Clone, Debug)]
#[must_use]
pub struct DryRunOutcome {
    report: Report,
    /// In the order in which the buffers were made.
    reaches: Vec<Reach>,
}

/// How much of a buffer a launch needs. `Display` says it in words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reach {
    /// The bytes up to the end of the furthest access that was seen. The launch needs at least these.
    pub bytes: u64,
    /// Whether the kernel may also use the buffer in a way that depends on what is in memory, or on
    /// anything else that the dry run does not know.
    pub depends_on_data: bool,
    /// Whether the dry run stopped early. The report's notes say why.
    pub is_cut_short: bool,
}

impl DryRun {
    /// A launch of the kernel called `kernel`, which is found as by [`Signatures::kernel`].
    ///
    /// `image` is PTX, or a binary that embeds the kernel's PTX. Of several architectures the first
    /// is taken, and of `sm_90` and `sm_90a` the one that such a device would run.
    ///
    /// To try several launches of one kernel, clone this before giving it arguments.
    ///
    /// # Errors
    ///
    /// If the input cannot be read, or has no PTX for such a kernel. A body that cannot be read is no
    /// error: it has no findings, and the report says so.
    pub fn new(image: impl AsRef<[u8]>, kernel: &str) -> Result<Self> {
        let image = image.as_ref();
        if !target::is_binary(image) {
            return Self::from_ptx(image, kernel);
        }
        let signatures = Signatures::from_image(image)?;
        let symbol = signatures.kernel(kernel)?.mangled_name();
        let (mut found, mut target) = (None, None);
        binary::each_ptx(image, |ptx| {
            if found.is_none() {
                let parsed = Ptx::parse(source::text(ptx)?)?;
                if parsed.positions.contains_key(symbol) {
                    found = Some(ptx.to_vec());
                    target = parsed.target.and_then(Architecture::of_ptx);
                }
            }
            Ok(())
        })?;
        if let Some(target) = target
            && let Ok(Runnable { ptx: Some(ptx), source_sm, .. }) =
                binary::read_for(image, Device { sm: target.sm, ignores_cubins: false })
            && source_sm == Some(target.sm)
            && let Ok(runs) = Self::from_ptx(ptx.as_bytes(), symbol)
        {
            return Ok(runs);
        }
        let first = found.ok_or_else(|| Error::DryRun {
            problem: format!(
                "the binary has only machine code for `{kernel}`, and a dry run needs PTX; add a \
                 `-gencode` with `code=compute_NN`, or give what `nvcc -ptx` writes"
            ),
        })?;
        Self::from_ptx(&first, symbol)
    }

    fn from_ptx(ptx: &[u8], kernel: &str) -> Result<Self> {
        let text = source::text(ptx)?;
        let signature = Signatures::from_ptx(text)?.kernel(kernel)?.clone();
        let body = Bodies::new(text).body(signature.mangled_name());
        let mut launch = Launch::default();
        (launch.grid, launch.block) = ([1; 3], [1; 3]);
        Ok(Self {
            signature,
            body,
            policy: Policy::default(),
            launch,
            has_shape: false,
            buffers: Vec::new(),
            typed: Vec::new(),
            unknown: Vec::new(),
        })
    }

    /// Sets the number of blocks in x, y and z.
    pub fn grid(&mut self, blocks: [u32; 3]) -> &mut Self {
        (self.launch.grid, self.has_shape) = (blocks, true);
        self
    }

    /// Sets the number of threads of a block in x, y and z.
    pub fn block(&mut self, threads: [u32; 3]) -> &mut Self {
        (self.launch.block, self.has_shape) = (threads, true);
        self
    }

    /// Sets the number of blocks of a cluster, which is otherwise the kernel's own, or else 1.
    pub fn cluster(&mut self, blocks: [u32; 3]) -> &mut Self {
        self.launch.cluster = Some(blocks);
        self
    }

    /// Sets the bytes of dynamic shared memory.
    pub fn shared_mem_bytes(&mut self, bytes: u32) -> &mut Self {
        self.launch.dynamic_shared = bytes;
        self
    }

    /// Sets the grid, the block and the dynamic shared memory.
    #[cfg(feature = "cudarc")]
    pub fn config(&mut self, config: cudarc::driver::LaunchConfig) -> &mut Self {
        self.grid(config.grid_dim.into()).block(config.block_dim.into());
        self.shared_mem_bytes(config.shared_mem_bytes)
    }

    /// Sets the policy of the report.
    pub fn policy(&mut self, policy: Policy) -> &mut Self {
        self.policy = policy;
        self
    }

    /// A pointer that stands for a `&` buffer of `len` elements. It is never null.
    pub fn buffer<T>(&mut self, len: usize) -> DevicePointer<T> {
        self.stand_in(len, false)
    }

    /// A pointer that stands for a `&mut` buffer of `len` elements. It is never null.
    pub fn buffer_mut<T>(&mut self, len: usize) -> DevicePointer<T> {
        self.stand_in(len, true)
    }

    fn stand_in<T>(&mut self, len: usize, is_writable: bool) -> DevicePointer<T> {
        let address = (self.buffers.len() as u64 + 1).wrapping_mul(SPACING);
        let bytes = len.saturating_mul(size_of::<T>()) as u64;
        self.buffers.push(StandIn { address, bytes, element_size: size_of::<T>(), is_writable });
        DevicePointer::from_address(address)
    }

    /// Moves the start of `buffer` on by `bytes`, as for a view, and returns the pointer to use for
    /// it. Its length stays. Until then a buffer is aligned for any type.
    pub fn misalign<T>(&mut self, buffer: DevicePointer<T>, bytes: u32) -> DevicePointer<T> {
        let address = buffer.address().wrapping_add(bytes.into());
        if let Some(stand_in) = self.buffers.get_mut(position(buffer.address())) {
            stand_in.address = address;
        }
        DevicePointer::from_address(address)
    }

    /// Adds the next argument. Only its size is compared with the parameter.
    pub fn arg<T: DeviceLayout>(&mut self, value: &T) -> &mut Self {
        // SAFETY: `value` is a live `T`, and `DeviceLayout` promises that `LAYOUT` describes it, so
        // its numbers, pointers and tags are initialised.
        unsafe { self.launch.push_value(T::LAYOUT, std::ptr::from_ref(value).cast()) };
        self
    }

    /// Appends all of `arguments`: a tuple, or a kernel's struct of arguments from generated bindings.
    /// Their types are checked too, as a launch checks them.
    ///
    /// Pointers from [`buffer`](Self::buffer) and [`buffer_mut`](Self::buffer_mut) take the place of
    /// buffers. A list that holds one of cudarc's buffers does not build.
    pub fn args<A: Arguments>(&mut self, mut arguments: A) -> &mut Self {
        const {
            assert!(
                !Spec::any_has_buffers(A::SPECS),
                "a `DryRun` has no device for a cudarc buffer; pass a pointer from its `buffer` or `buffer_mut`"
            )
        };
        let mut prepared = Prepared::new();
        // SAFETY: `arguments` is not moved, changed or dropped before `prepared` is last used below.
        unsafe { arguments.__push(&mut prepared) };
        for (index, spec) in prepared.specs().enumerate() {
            self.typed.push((self.launch.parameter_sizes().len(), spec));
            // SAFETY: these are the bytes of a live argument, which its `Spec` describes. With no
            // buffers among them, none is left to be filled in.
            unsafe { self.launch.push_value(spec.layout, prepared.bytes(index)) };
        }
        self
    }

    /// Adds the next argument without a value, such as a tensor map. What depends on it is not checked.
    pub fn unknown_arg(&mut self) -> &mut Self {
        let index = self.launch.parameter_sizes().len();
        self.unknown.push(index);
        let next = self.signature.parameters().get(index);
        self.launch.push_unknown(next.map_or(0, |parameter| parameter.size().min(MAX_PARAMETER)));
        self
    }

    /// Runs the threads that seem to reach furthest, and reports on their accesses and on the geometry.
    ///
    /// # Errors
    ///
    /// If the arguments differ from the kernel's parameters in number or in size, or if a buffer is
    /// longer than 2^47 bytes.
    pub fn run(&self) -> Result<DryRunOutcome> {
        self.check_arguments()?;
        let mut launch = self.launch.clone();
        launch.cluster = launch.cluster.or(self.signature.bounds().cluster).or(Some([1; 3]));
        for (place, address) in self.launch.possible_addresses() {
            if let Some(&StandIn { address, bytes, element_size, is_writable }) =
                self.buffers.get(position(address)).filter(|buffer| buffer.contains(address))
            {
                let (parameter, offset) = (place.parameter.into(), place.offset.into());
                launch.buffers.push(Buffer {
                    parameter,
                    offset,
                    address,
                    bytes,
                    element_size,
                    is_writable,
                });
            }
        }
        let trace = self.body.trace(&launch);
        let (mut findings, mut notes) = (Vec::new(), trace.notes());
        for &(index, spec) in &self.typed {
            let report = self.signature.check_parameter(index, spec, &self.policy);
            findings.extend_from_slice(report.findings());
            notes.extend_from_slice(report.notes());
        }
        for index in &self.unknown {
            notes.push(format!("what depends on argument {}, which has no value", index + 1));
        }
        if !self.has_shape {
            notes.push("any thread but the first, since no grid and no block were set".to_owned());
        }
        findings.extend(self.geometry_findings());
        findings.extend(trace.findings(&launch, &self.signature, &NoDriver));
        let report = self.signature.dry_run_report(&self.policy, findings, notes);
        Ok(DryRunOutcome { report, reaches: reaches(&trace, &launch, self.buffers.len()) })
    }

    fn check_arguments(&self) -> Result<()> {
        let (name, parameters) = (self.signature.name(), self.signature.parameters());
        let (wanted, given) = (parameters.len(), self.launch.parameter_sizes().len());
        if given != wanted {
            let plural = if wanted == 1 { "" } else { "s" };
            let problem = format!(
                "`{name}` takes {wanted} argument{plural} and was given {given}; give one for each \
                 of ({})",
                Vec::from_iter((0..wanted).map(|index| self.signature.declaration(index)))
                    .join(", ")
            );
            return Err(Error::DryRun { problem });
        }
        for (number, (parameter, size)) in
            (1..).zip(parameters.iter().zip(self.launch.parameter_sizes()))
        {
            // An empty C++ struct takes a byte.
            if size.max(1) != parameter.size().clamp(1, MAX_PARAMETER) {
                let (wanted, given) = (Bytes(parameter.size()), Bytes(size));
                let problem = format!(
                    "argument {number} of `{name}` takes {wanted} and was given {given}; \
                     pass a value for `{}`",
                    self.signature.declaration(number - 1)
                );
                return Err(Error::DryRun { problem });
            }
        }
        if self.buffers.iter().any(|buffer| buffer.bytes > MAX_BYTES) {
            return Err(Error::Limit { what: "bytes in a buffer", limit: MAX_BYTES as usize });
        }
        Ok(())
    }

    fn geometry_findings(&self) -> Vec<Finding> {
        let Launch { grid, block, cluster, dynamic_shared, .. } = self.launch;
        let limits = Limits::of_any_device(self.signature.bounds());
        Geometry { grid, block, cluster, dynamic_shared }.judge(&limits)
    }
}

impl StandIn {
    /// Whether `address` points into the buffer, or to its end.
    fn contains(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) <= self.bytes
    }
}

/// The index of the buffer that `address` was made up for. For any other address it is past the end
/// of the list, or that of a buffer which does not contain the address.
fn position(address: u64) -> usize {
    ((address / SPACING) as usize).wrapping_sub(1)
}

fn reaches(trace: &Trace, launch: &Launch, buffers: usize) -> Vec<Reach> {
    let is_cut_short = !trace.notes().is_empty();
    let mut reaches = vec![Reach { is_cut_short, ..Reach::default() }; buffers];
    for buffer in &launch.buffers {
        let Some(place) = Place::new(buffer.parameter, buffer.offset) else {
            continue;
        };
        let reach = &mut reaches[position(buffer.address)];
        reach.depends_on_data |= trace.depends_on_data(place);
        let mut usages = trace.seen.usages.all.iter();
        if let Some(usage) = usages.find(|usage| usage.origin == Origin::Argument(place)) {
            let shift = launch.address_at(place) - buffer.address;
            let end = usage.ends.highest.shifted(shift as i64).end();
            reach.bytes = reach.bytes.max(u64::try_from(end).unwrap_or(0));
        }
    }
    reaches
}

struct NoDriver;

impl Memory for NoDriver {
    fn locate(&self, _: u64) -> Location {
        Location::CannotTell
    }
}

impl DryRunOutcome {
    /// The findings under the launch's policy, and notes on what could not be checked.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// How much of `buffer` the launch needs.
    ///
    /// # Panics
    ///
    /// If `buffer` is not from the [`DryRun`] that gave this outcome.
    #[track_caller]
    pub fn reach<T>(&self, buffer: DevicePointer<T>) -> Reach {
        match self.reaches.get(position(buffer.address())) {
            Some(&reach) => reach,
            None => panic!("{buffer:?} is not from this dry run's `buffer` or `buffer_mut`"),
        }
    }
}

impl fmt::Display for Reach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = Bytes(self.bytes as usize);
        if !self.depends_on_data && !self.is_cut_short {
            if self.bytes == 0 {
                return f.write_str("no access was seen");
            }
            return write!(f, "the launch needs {bytes}");
        }
        let doubt = if self.depends_on_data { "depends on data" } else { "is not known" };
        if self.bytes == 0 {
            write!(f, "what the launch needs {doubt}")
        } else {
            write!(f, "the launch needs {bytes}, and whether it needs more {doubt}")
        }
    }
}
