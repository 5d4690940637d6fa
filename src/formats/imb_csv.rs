//! Intel MPI Benchmarks results gathered into one table, in microseconds.

use super::faults::Rejection;
use super::table::{Column, Format, Read, Row, columns};
use crate::record::{CollectivePoint, Curve, Record, Repeat, SizeMeaning, Spread, collective_name, mpi_name};

pub const FORMAT: Format = Format { name: "imb_csv", columns: COLUMNS, read: Read::Record(read) };

columns! {
    BENCHMARK = Column::text(&["benchmark_type"]).or_capture("collective");
    RANKS = Column::number(&["proc_num"]).or_capture("ranks");
    SIZE = Column::number(&["msg_size_bytes"]);
    MIN = Column::number(&["t_min_usec"]).expected();
    MAX = Column::number(&["t_max_usec"]).expected();
    AVG = Column::number(&["t_avg_usec"]);
    DATATYPE = Column::text(&["mpi_datatype"]).optional();
    REDUCTION_DATATYPE = Column::text(&["mpi_red_datatype"]).optional();
    REDUCTION_OP = Column::text(&["mpi_red_op"]).optional();
    CREATED = Column::text(&["creation_time"]).optional();
    NODES = Column::number(&["n_nodes"]).optional();
    OFF_CACHE = Column::text(&["off_cache_flag"]).optional();
}

fn read(row: &mut Row<'_>) -> Result<Record, Rejection> {
    let collective = row.key(BENCHMARK, |row, column| row.keyword(column, collective_name))?;
    let is_barrier = &*collective == "barrier";
    // In this table the size of `reduce_scatter` is the whole vector, as IMB printed it until 2018.
    let size_meaning = SizeMeaning::in_mpi(&collective, SizeMeaning::Total, SizeMeaning::PerRank);
    // Every row lists both types and the operation, but a benchmark uses only its own.
    let (datatype, op) = match &*collective {
        "barrier" => (None, None),
        name if name.contains("reduce") => {
            (row.keyword(REDUCTION_DATATYPE, mpi_name)?, row.keyword(REDUCTION_OP, mpi_name)?)
        }
        _ => (row.keyword(DATATYPE, mpi_name)?, None),
    };
    let ranks = row.key(RANKS, Row::count)?;
    if ranks == 0 {
        return Err(row.reject(RANKS, "is not a number of ranks"));
    }
    let (nodes, off_cache) = (row.count(NODES)?, row.keyword(OFF_CACHE, plain_number)?);
    let (collective, ranks) = (Some(collective), Some(ranks));
    let curve = row.share(Curve { tool: "imb", collective, ranks, nodes, datatype, op, off_cache, ..Curve::default() });
    let seconds = |column| row.amount(column).map(|time| time.map(|microseconds| microseconds / 1e6));
    Ok(Record::Collective(CollectivePoint {
        curve,
        latency: Spread { min: seconds(MIN)?, avg: seconds(AVG)?, max: seconds(MAX)? },
        size_bytes: if is_barrier { None } else { Some(row.key(SIZE, Row::count)?) },
        size_meaning,
        repeat: Repeat::at(row.time(CREATED)?),
        ..CollectivePoint::default()
    }))
}

/// `100.0` is `100`. The flag can also be a pair, which stays as it is.
fn plain_number(flag: &str) -> String {
    flag.trim_end_matches(",0").parse::<f64>().map_or_else(|_| flag.to_owned(), |number| number.to_string())
}
