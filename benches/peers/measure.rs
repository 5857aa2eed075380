//! Wall time and peak memory of whole commands.

use std::fmt;
use std::process::Stdio;
use std::time::Instant;

use crate::project::Project;

#[derive(Clone, Copy)]
pub struct Measured {
    pub seconds: f64,
    pub mebibytes: Option<f64>,
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.seconds {
            ..0.1 => write!(f, "{:.1} ms", self.seconds * 1000.0)?,
            _ => write!(f, "{:.2} s", self.seconds)?,
        }
        self.mebibytes.iter().try_for_each(|peak| write!(f, ", {peak:.0} MiB"))
    }
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The command must succeed: a quick failure is no result.
pub fn seconds(project: &Project, argv: &[&str]) -> f64 {
    let mut command = project.command(argv);
    let start = Instant::now();
    let output = command
        .stdout(Stdio::null())
        .output()
        .unwrap_or_else(|e| panic!("cannot run {}: {e}", argv[0]));
    let elapsed = start.elapsed().as_secs_f64();
    assert!(output.status.success(), "{argv:?}: {}", String::from_utf8_lossy(&output.stderr));
    elapsed
}

/// The median time of each command. They take turns, so that a busy moment slows all alike. A
/// first run under GNU time warms the caches and gives the peak memory.
pub fn side_by_side<const N: usize>(
    project: &Project,
    commands: [&[&str]; N],
    runs: usize,
) -> [Measured; N] {
    let peaks = commands.map(|argv| {
        seconds(project, &[&["time", "-f", "%M", "-o", "../peak"], argv].concat());
        project.read("../peak").trim().parse::<f64>().unwrap() / 1024.0
    });
    let times: Vec<[f64; N]> =
        (0..runs).map(|_| commands.map(|argv| seconds(project, argv))).collect();
    std::array::from_fn(|at| Measured {
        seconds: median(times.iter().map(|turn| turn[at])),
        mebibytes: Some(peaks[at]),
    })
}
