//! The libraries that the simulator stands in for. The build script reads this file too.

pub struct Library {
    /// The name that cudarc asks for, without the platform's prefix and suffix.
    pub name: &'static str,
    pub title: &'static str,
    /// What it exports, one on each line. A call that can be simulated has its number of parameters.
    calls: &'static str,
    /// What a call returns that is not simulated. It is "not supported", where there is such a status.
    #[allow(dead_code, reason = "only the build script reads it")]
    pub refusal: u32,
}

/// The driver comes first. Of the others, only the calls with which a program must begin are listed.
pub const LIBRARIES: &[Library] = &[
    Library::new("cuda", "the driver", include_str!("driver-calls.txt"), 801),
    Library::new("cublas", "cuBLAS", "cublasCreate_v2", 15),
    Library::new("cublasLt", "cuBLASLt", "cublasLtCreate", 15),
    Library::new("cudnn", "cuDNN", "cudnnCreate", 3000),
    Library::new(
        "cufft",
        "cuFFT",
        "cufftCreate\ncufftPlan1d\ncufftPlan2d\ncufftPlan3d\ncufftPlanMany",
        16,
    ),
    Library::new("curand", "cuRAND", "curandCreateGenerator", 203),
    Library::new("cusolver", "cuSOLVER", "cusolverDnCreate\ncusolverRfCreate\ncusolverSpCreate", 9),
    Library::new("cusparse", "cuSPARSE", "cusparseCreate", 10),
    Library::new("cutensor", "cuTENSOR", "cutensorCreate", 15),
    Library::new(
        "nccl",
        "NCCL",
        "ncclGetUniqueId\nncclCommInitAll\nncclCommInitRank\nncclCommInitRankConfig",
        5,
    ),
];

impl Library {
    const fn new(
        name: &'static str,
        title: &'static str,
        calls: &'static str,
        refusal: u32,
    ) -> Self {
        Self { name, title, calls, refusal }
    }

    /// Each call's name, and how many parameters are passed on.
    pub fn calls(&self) -> impl Iterator<Item = (&'static str, usize)> {
        self.calls.lines().map(|line| match line.split_once(' ') {
            Some((name, count)) => (name, count.parse().expect("the list is well-formed")),
            None => (line, 0),
        })
    }
}
