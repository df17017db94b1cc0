//! The optimisations of scans, each of which a session can turn off.

macro_rules! optimizations {
    ($($variant:ident, $name:literal, $description:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Optimization {
            $($variant,)*
        }

        impl Optimization {
            /// Each with the name and the description of its setting.
            pub const ALL: &[(Self, &str, &str)] = &[$((Self::$variant, concat!("fulmar.enable_", $name), $description),)*];
        }
    };
}

optimizations! {
    Absorption, "absorption", "Whether a query's own aggregates may stand in for an aggregate table's merge.";
    AggregateAlgebra, "aggregate_algebra", "Whether work may move from an aggregation's rows to its groups.";
    CodedGroups, "coded_groups", "Whether dictionary codes, runs and small ranges are grouped without hashing.";
    CoPartitionedJoin, "copartitioned_join", "Whether tables that are ordered or bucketed alike are joined without a shuffle.";
    DenseJoin, "dense_join", "Whether a join on dense integers uses an array in place of a hash table.";
    Distribution, "distribution", "Whether a query may run on data servers.";
    EncodedExpressions, "encoded_expressions", "Whether a function runs once for each distinct value or run.";
    EncodedFilters, "encoded_filters", "Whether a scan tests values without decoding them.";
    Indexes, "indexes", "Whether a scan uses inverted indexes and the catalog's bitmaps.";
    JoinFilters, "join_filters", "Whether a join's keys filter the scans under its other side.";
    JoinOrder, "join_order", "Whether joins are ordered by cost.";
    LateFetch, "late_fetch", "Whether ORDER BY with LIMIT reads other columns only for the rows that it keeps.";
    LookupJoin, "lookup_join", "Whether a join seeks the keys of a tiny side in the other.";
    MetadataAggregates, "metadata_aggregates", "Whether count, min and max may come from zone maps.";
    PlanReuse, "plan_reuse", "Whether a query that is repeated with other values reuses its plan.";
    ScanToSeek, "scan_to_seek", "Whether a scan searches the sort order.";
    Shredding, "shredding", "Whether a field of a JSON value or an array is read from its own column.";
    SortedGroups, "sorted_groups", "Whether groups that follow the sort order are finished as the scan passes them.";
    SortedLimit, "sorted_limit", "Whether ORDER BY on the sort order with LIMIT stops early.";
    TopFilter, "top_filter", "Whether ORDER BY with LIMIT filters the scan under it by the rows seen so far.";
}

/// A set of them. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Optimizations {
    off: u32,
}

impl Optimizations {
    pub fn has(self, optimization: Optimization) -> bool {
        self.off & 1 << optimization as u32 == 0
    }

    pub fn set(&mut self, optimization: Optimization, on: bool) {
        let bit = 1 << optimization as u32;
        self.off = if on { self.off & !bit } else { self.off | bit };
    }

    /// What `fulmar.fast_path = off` leaves: those without which ordinary queries would not finish in useful time.
    pub fn essential(self) -> Self {
        use Optimization::{Distribution, EncodedFilters, JoinFilters, JoinOrder};
        let kept = [Distribution, EncodedFilters, JoinFilters, JoinOrder].map(|it| 1 << it as u32);
        Self { off: self.off | !kept.iter().sum::<u32>() }
    }
}
