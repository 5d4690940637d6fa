//! The units that the config may give a column.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dimension {
    Plain,
    Time,
    Size,
    Bandwidth,
    Ratio,
    Power,
    Energy,
    Frequency,
    Flops,
    Temperature,
}

impl Dimension {
    /// How the name of a metric in the base unit ends.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Time => "_seconds",
            Self::Size => "_bytes",
            Self::Bandwidth => "_bytes_per_second",
            Self::Ratio => "_ratio",
            Self::Power => "_watts",
            Self::Energy => "_joules",
            Self::Frequency => "_hertz",
            Self::Flops => "_flops_per_second",
            Self::Temperature => "_celsius",
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Unit {
    pub name: &'static str,
    pub dimension: Dimension,
    /// A fraction, since 0.001 is not exact and would leave a trace in the last digit.
    scale: (f64, f64),
}

const fn unit(name: &'static str, dimension: Dimension, times: f64, over: f64) -> Unit {
    Unit { name, dimension, scale: (times, over) }
}

const KIB: f64 = 1024.0;

impl Unit {
    pub const NONE: Self = unit("", Dimension::Plain, 1.0, 1.0);

    pub const ALL: &[Self] = {
        use Dimension::*;
        &[
            unit("ns", Time, 1.0, 1e9),
            unit("us", Time, 1.0, 1e6),
            unit("ms", Time, 1.0, 1e3),
            unit("s", Time, 1.0, 1.0),
            unit("min", Time, 60.0, 1.0),
            unit("h", Time, 3600.0, 1.0),
            unit("B", Size, 1.0, 1.0),
            unit("kB", Size, 1e3, 1.0),
            unit("MB", Size, 1e6, 1.0),
            unit("GB", Size, 1e9, 1.0),
            unit("KiB", Size, KIB, 1.0),
            unit("MiB", Size, KIB * KIB, 1.0),
            unit("GiB", Size, KIB * KIB * KIB, 1.0),
            unit("B/s", Bandwidth, 1.0, 1.0),
            unit("kB/s", Bandwidth, 1e3, 1.0),
            unit("MB/s", Bandwidth, 1e6, 1.0),
            unit("GB/s", Bandwidth, 1e9, 1.0),
            unit("MiB/s", Bandwidth, KIB * KIB, 1.0),
            unit("GiB/s", Bandwidth, KIB * KIB * KIB, 1.0),
            unit("Mbit/s", Bandwidth, 1e6, 8.0),
            unit("Gbit/s", Bandwidth, 1e9, 8.0),
            unit("ratio", Ratio, 1.0, 1.0),
            unit("percent", Ratio, 1.0, 100.0),
            unit("%", Ratio, 1.0, 100.0),
            unit("mW", Power, 1.0, 1e3),
            unit("W", Power, 1.0, 1.0),
            unit("kW", Power, 1e3, 1.0),
            unit("J", Energy, 1.0, 1.0),
            unit("kWh", Energy, 3.6e6, 1.0),
            unit("Hz", Frequency, 1.0, 1.0),
            unit("MHz", Frequency, 1e6, 1.0),
            unit("FLOP/s", Flops, 1.0, 1.0),
            unit("GFLOP/s", Flops, 1e9, 1.0),
            unit("TFLOP/s", Flops, 1e12, 1.0),
            unit("C", Temperature, 1.0, 1.0),
        ]
    };

    pub fn to_base(self, value: f64) -> f64 {
        value * self.scale.0 / self.scale.1
    }
}
