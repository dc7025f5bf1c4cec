//! One seed's kernel, its arguments, and the oracle's verdict.

use device_repr::{LaunchOptions, UInt4};
use device_repr_tests::gpu::shape;
use fastrand::Rng;

use super::oracle::Step;
use super::regions::{BUFFERS, Extent, Kind, fit, must_stop};
use super::writer::{SCALARS, Writer};
use crate::bounds::launch::{Launch, Loan, View};

pub struct Case {
    pub seed: u64,
    pub ptx: String,
    pub must_stop: bool,
    pub extents: Vec<Extent>,
    writer: Writer,
    views: Vec<View>,
}

impl Case {
    /// Unless `needs_canaries`, half of the seeds have views that are whole allocations.
    pub fn new(seed: u64, needs_canaries: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        loop {
            let mut writer = Writer::new(random.fork());
            // The check before a loop has the most ways to be wrong, so many kernels are one loop alone.
            if seed % 5 < 2 {
                let pointer = writer.plain_pointer();
                writer.inner_loop(pointer, true);
            } else {
                for _ in 0..writer.pick(&[1, 1, 1, 2, 2, 3]) {
                    let pointer = writer.pointer();
                    writer.statement(pointer);
                }
            }
            writer.step(Step::Return);
            let traces = Vec::from_iter((0..writer.threads()).map(|at| writer.program.trace(at)));
            let extents = fit(&writer.regions, &traces, &mut random);
            // An address just below null is a large one, which the oracle does not know.
            if writer.compares_addresses && extents.iter().any(|extent| extent.loan == Loan::Null) {
                continue;
            }
            if let Some(must_stop) = must_stop(&writer.regions, &extents, &traces) {
                let ptx = module(&mut writer, &extents);
                let views = views(&writer, &extents, random.bool() || needs_canaries);
                return Self { seed, ptx, must_stop, extents, writer, views };
            }
        }
    }

    pub fn launch(&self) -> Launch<'_> {
        let Writer { blocks, block_size, ref regions, ref scalars, .. } = self.writer;
        let record = noise(256);
        let word = |at: usize| bytemuck::pod_read_unaligned(&record[4 * at..][..4]);
        Launch {
            ptx: &self.ptx,
            kernel: "k",
            config: shape((blocks as u32, 1, 1), (block_size as u32, 1, 1)),
            options: LaunchOptions::new(),
            views: self.views.clone(),
            scalars: std::array::from_fn(|at| scalars.get(at).copied().unwrap_or(0)),
            record: std::array::from_fn(|at| {
                UInt4::from([0, 1, 2, 3].map(|lane| word(4 * at + lane)))
            }),
            variable: regions
                .iter()
                .any(|region| region.kind == Kind::Variable)
                .then_some("variable"),
        }
    }
}

/// No byte is so large that an atomic's sum carries out of a word.
fn noise(len: usize) -> Vec<u8> {
    let mut random = Rng::with_seed(len as u64);
    (0..len).map(|_| random.u8(1..64)).collect()
}

fn len(extent: &Extent) -> usize {
    (extent.bytes.end - extent.bytes.start) as usize
}

/// Each thread's result, the data, and the buffers among the regions.
fn views(writer: &Writer, extents: &[Extent], has_canaries: bool) -> Vec<View> {
    let view = |contents, loan, align: i64| {
        let margins = if has_canaries { [256 + align as usize, 256] } else { [0, 0] };
        View { contents, loan, margins }
    };
    let mut views = vec![
        view(vec![0; 8 * writer.threads()], Loan::Mutable, 8),
        view(bytemuck::cast_slice(&writer.data).to_vec(), Loan::Shared, 8),
    ];
    let buffers =
        writer.regions.iter().zip(extents).filter(|(region, _)| region.kind == Kind::Buffer);
    views.extend(buffers.map(|(_, extent)| view(noise(len(extent)), extent.loan, extent.align)));
    views.resize(2 + BUFFERS, view(Vec::new(), Loan::Null, 1));
    views
}

/// Puts around the kernel's body what depends on the extents: the variables, and the regions' pointers.
/// A region begins at `%start`, or at `%whole` among generic addresses. Its pointers lie `%bias` from those.
fn module(writer: &mut Writer, extents: &[Extent]) -> String {
    let (mut variables, mut prologue, mut epilogue) = (String::new(), String::new(), String::new());
    let mut buffers = 0..;
    for (index, (region, extent)) in writer.regions.iter().zip(extents).enumerate() {
        let (len, space, start) = (len(extent), region.kind.space(), format!("%start{index}"));
        let name = format!("{:?}", region.kind).to_lowercase();
        let array = format!("{space} .align {} .b8 {name}[{len}]", extent.align);
        let each_byte = |label: &str, body: &str| {
            format!(
                "{{ .reg .b64 %at, %left, %byte; .reg .pred %more; mov.u64 %at, {name}; mov.u64 %left, {len};
                {label}_{name}: {body}; add.u64 %at, %at, 1; sub.u64 %left, %left, 1;
                setp.ne.u64 %more, %left, 0; @%more bra {label}_{name}; }}\n"
            )
        };
        let fill = each_byte("fill", &format!("st{space}.u8 [%at], %left"));
        match region.kind {
            Kind::Buffer | Kind::Parameter => {}
            Kind::Variable | Kind::Constant => {
                let bytes = Vec::from_iter(noise(len).iter().map(u8::to_string));
                variables += &format!(".visible {array} = {{{}}};\n", bytes.join(", "));
            }
            Kind::Local => {
                prologue += &format!("{array};\n{fill}");
                epilogue += &each_byte(
                    "hash",
                    "ld.local.u8 %byte, [%at]; mad.lo.u64 %sum, %sum, 31, %byte",
                );
            }
            Kind::Shared => prologue += &format!("{array};\n{fill}bar.sync 0;\n"),
        }
        prologue += &match region.kind {
            Kind::Buffer => format!(
                "ld.param.u64 %whole{index}, [buffer{}]; cvta.to.global.u64 {start}, %whole{index};\n",
                buffers.next().unwrap()
            ),
            kind => {
                let name = if kind == Kind::Parameter { "record" } else { &name };
                format!("mov.u64 {start}, {name}; cvta{space}.u64 %whole{index}, {start};\n")
            }
        };
        let mut bias = (-extent.bytes.start).to_string();
        if bias != "0" && writer.scalars.len() < SCALARS && writer.random.bool() {
            bias = format!("%bias{index}");
            prologue += &format!("ld.param.u64 {bias}, [scalars+{}];\n", 8 * writer.scalars.len());
            writer.scalars.push(-extent.bytes.start as u64);
        }
        prologue += &format!("add.s64 %base{index}, {start}, {bias};\n");
        prologue += &format!("add.s64 %generic{index}, %whole{index}, {bias};\n");
    }
    let buffers =
        String::from_iter((0..BUFFERS).map(|index| format!(".param .u64 buffer{index}, ")));
    let (callees, declarations) = (writer.callees.join("\n"), writer.function.declarations());
    let (body, block_size) = (&writer.function.text, writer.block_size);
    format!(
        ".version 8.0\n.target sm_80\n.address_size 64
        .shared .align 16 .b8 slots[1024];
        {variables}{callees}
        .visible .entry k(.param .u64 out, .param .u64 data, {buffers}
            .param .align 8 .b8 scalars[128], .param .align 16 .b8 record[256]) {{
        {declarations}
        .reg .b64 %start<32>, %whole<32>, %bias<32>, %base<32>, %generic<32>;
        .reg .b64 %out, %data; .reg .b32 %index;
        mov.u32 %index, %ctaid.x; mad.lo.u32 %index, %index, {block_size}, %thread;
        ld.param.u64 %out, [out]; mad.wide.u32 %out, %index, 8, %out;
        ld.param.u64 %data, [data]; mad.wide.u32 %data, %index, 8, %data;
        {prologue}\n{body}\n{epilogue}st.global.u64 [%out], %sum;\nret;\n}}\n"
    )
}
