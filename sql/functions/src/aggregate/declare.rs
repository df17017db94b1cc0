//! The names and signatures of aggregates and window functions, and the accumulator that serves each.

use std::sync::LazyLock;

use fulmar_state::Measure;
use fulmar_types::{Error, Pseudo, Result, Type};

use super::buffered::Buffered;
use super::count::Count;
use super::distinct::Distinct;
use super::exact_sum::ExactSum;
use super::float_sum::FloatSum;
use super::row_wise::RowWise;
use super::sketch_union::SketchUnion;
use super::{Accumulator, RowAccumulator, extreme};
use crate::Signature;

macro_rules! aggregates {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        pub enum Aggregate {
            $($(#[$doc])* $variant,)*
        }

        impl Aggregate {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

aggregates! {
    Count = "count",
    /// `count(*)`, which takes no argument.
    CountRows = "count",
    Sum = "sum",
    Avg = "avg",
    Min = "min",
    Max = "max",
    AnyValue = "any_value",
    BoolAnd = "bool_and",
    BoolOr = "bool_or",
    BitAnd = "bit_and",
    BitOr = "bit_or",
    BitXor = "bit_xor",
    StringAgg = "string_agg",
    VarPop = "var_pop",
    VarSamp = "var_samp",
    StddevPop = "stddev_pop",
    StddevSamp = "stddev_samp",
    Corr = "corr",
    CovarPop = "covar_pop",
    CovarSamp = "covar_samp",
    RegrAvgX = "regr_avgx",
    RegrAvgY = "regr_avgy",
    RegrCount = "regr_count",
    RegrIntercept = "regr_intercept",
    RegrR2 = "regr_r2",
    RegrSlope = "regr_slope",
    RegrSxx = "regr_sxx",
    RegrSxy = "regr_sxy",
    RegrSyy = "regr_syy",
    PercentileCont = "percentile_cont",
    PercentileDisc = "percentile_disc",
    Mode = "mode",
    SketchUnion = "sketch_union",
    ArrayAgg = "array_agg",
}

/// In the order of [`Aggregate::ALL`].
static AGGREGATE_SIGNATURES: LazyLock<Vec<Vec<Signature>>> = LazyLock::new(|| {
    let signatures = |aggregate: &Aggregate| {
        let declared: Vec<_> = aggregate.declarations().iter().flat_map(|text| Signature::parse(text)).collect();
        let named = |name| declared.iter().map(move |signature| Signature { name, ..signature.clone() });
        std::iter::once(aggregate.name()).chain(aggregate.alias()).flat_map(named).collect()
    };
    Aggregate::ALL.iter().map(signatures).collect()
});

static WINDOW_SIGNATURES: LazyLock<Vec<Signature>> = LazyLock::new(|| {
    let mut signatures = Signature::parse(
        "row_number rank dense_rank() -> int8; percent_rank cume_dist() -> float8; ntile(int4) -> int4; \
        lag lead first_value last_value(anyelement) -> anyelement; lag lead nth_value(anyelement, int4) -> anyelement; \
        lag lead(anycompatible, int4, anycompatible) -> anycompatible",
    );
    signatures.sort_by_key(|signature| signature.name);
    signatures
});

impl Aggregate {
    /// `count` gives [`Aggregate::Count`].
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|aggregate| aggregate.name() == name || aggregate.alias() == Some(name))
    }

    fn alias(self) -> Option<&'static str> {
        match self {
            Self::BoolAnd => Some("every"),
            Self::VarSamp => Some("variance"),
            Self::StddevSamp => Some("stddev"),
            _ => None,
        }
    }

    /// Whether the order of its rows shows in its result, rounding aside.
    pub fn shows_order(self) -> bool {
        matches!(self, Self::StringAgg | Self::ArrayAgg)
    }

    /// Whether it gives the same result from an aggregate table's facts as from their merged rows. Its argument, of
    /// type `ty`, is a `measure` as it is stored, or else has one value for all the facts of a key.
    pub fn absorbs(self, measure: Option<Measure>, ty: Type, distinct: bool) -> bool {
        use Aggregate::{BitAnd, BitOr, BoolAnd, BoolOr, Max, Min, SketchUnion, Sum};
        match (self, measure) {
            (_, None) => distinct || matches!(self, Min | Max | BoolAnd | BoolOr | BitAnd | BitOr),
            (Min, Some(Measure::Min)) | (Max, Some(Measure::Max)) | (BitOr, Some(Measure::BitOr)) => true,
            (Sum, Some(Measure::Sum)) => !distinct && !ty.is_float(),
            (SketchUnion, Some(Measure::SketchUnion)) => !distinct,
            _ => false,
        }
    }

    /// Whether it is called `WITHIN GROUP`. The ordered expression is then both the last argument and the one order
    /// key, and the arguments before it are constant within a group.
    pub fn is_ordered_set(self) -> bool {
        matches!(self, Self::PercentileCont | Self::PercentileDisc | Self::Mode)
    }

    /// Its overloads, under its name and then under its alias, if it has one.
    pub fn signatures(self) -> &'static [Signature] {
        &AGGREGATE_SIGNATURES[self as usize]
    }

    fn declarations(self) -> &'static [&'static str] {
        const EXACT: &str = "f(T) -> numeric for T in int2 int4 int8 numeric";
        const INEXACT: &str = "f(T) -> float8 for T in float4 float8";
        match self {
            Self::CountRows => &["f() -> int8"],
            Self::Count => &["f(any) -> int8"],
            Self::Sum => &[
                "f(int2) -> int8; f(int4) -> int8; f(int8) -> numeric",
                "f(T) -> T for T in numeric float4 float8 interval",
            ],
            Self::Avg => &[EXACT, INEXACT, "f(interval) -> interval"],
            Self::Min | Self::Max => {
                &["f(T) -> T for T in int2 int4 int8 numeric float4 float8 text bpchar bytea uuid oid \
                date time timetz interval timestamp timestamptz inet tid xid8 pg_lsn record anyarray anyenum"]
            }
            Self::AnyValue | Self::Mode => &["f(anyelement) -> anyelement"],
            Self::BoolAnd | Self::BoolOr => &["f(bool) -> bool"],
            Self::BitAnd | Self::BitOr | Self::BitXor => &["f(T) -> T for T in int2 int4 int8"],
            Self::StringAgg => &["f(T, T) -> T for T in text bytea"],
            Self::ArrayAgg => &["f(anynonarray) -> anyarray; f(anyarray) -> anyarray"],
            Self::VarPop | Self::VarSamp | Self::StddevPop | Self::StddevSamp => &[EXACT, INEXACT],
            Self::RegrCount => &["f(float8, float8) -> int8"],
            Self::Corr
            | Self::CovarPop
            | Self::CovarSamp
            | Self::RegrAvgX
            | Self::RegrAvgY
            | Self::RegrIntercept
            | Self::RegrR2
            | Self::RegrSlope
            | Self::RegrSxx
            | Self::RegrSxy
            | Self::RegrSyy => &["f(float8, float8) -> float8"],
            Self::PercentileCont => &["f(float8, T) -> T; f(float8[], T) -> T[] for T in float8 interval"],
            Self::PercentileDisc => &["f(float8, anyelement) -> anyelement; f(float8[], anyelement) -> anyarray"],
            Self::SketchUnion => &["f(T) -> T for T in hll ddsketch"],
        }
    }

    /// The type of the result for arguments that fit a signature, modifiers aside. An aggregate that picks one of
    /// its inputs keeps that input's type, modifier included.
    pub fn result_type(self, args: &[Type]) -> Result<Type> {
        let fits = |(&wanted, given): (&Type, &Type)| match wanted {
            Type::Pseudo(Pseudo::AnyNonArray) => given.element().is_none(),
            Type::Unknown | Type::Pseudo(_) => true,
            _ => wanted == given.base() || (wanted == Type::Text && given.is_string()),
        };
        let takes =
            |signature: &&Signature| signature.args.len() == args.len() && signature.args.iter().zip(args).all(fits);
        match (self, args) {
            (Self::Min | Self::Max | Self::AnyValue | Self::Mode, &[only]) => Ok(only),
            (Self::PercentileDisc, &[Type::Float8, ordered]) => Ok(ordered),
            _ => match self.signatures().iter().find(takes) {
                Some(signature) => Ok(signature.concrete(signature.result, args)),
                None => Err(Error::internal(format!("aggregate {} does not take these types", self.name()))),
            },
        }
    }

    /// `order` gives each order key's type, whether it is descending, and whether nulls come first.
    pub fn accumulator(
        self,
        args: &[Type],
        distinct: bool,
        order: &[(Type, bool, bool)],
    ) -> Result<Box<dyn Accumulator>> {
        let result = self.result_type(args)?;
        if matches!(self, Self::Min | Self::Max | Self::BoolAnd | Self::BoolOr) {
            return Ok(extreme::accumulator(self, result));
        }
        // PostgreSQL sorts the input of a DISTINCT aggregate, and a rounded sum shows that.
        let order_shows = self != Self::Count
            && (self.shows_order() || self == Self::AnyValue || args.iter().any(|ty| ty.is_float()));
        if self.is_ordered_set() || self == Self::ArrayAgg || (order_shows && (distinct || !order.is_empty())) {
            return Ok(Box::new(Buffered::new(self, args, distinct, order)?));
        }
        let average = self == Self::Avg;
        let plain: Box<dyn Accumulator> = match (self, args) {
            (Self::CountRows | Self::Count, _) => Box::new(Count::new(self == Self::CountRows)),
            (Self::Sum | Self::Avg, [Type::Int2 | Type::Int4 | Type::Int8 | Type::Numeric(_)]) => {
                Box::new(ExactSum::new(average, result))
            }
            (Self::Sum | Self::Avg, [Type::Float4 | Type::Float8]) => Box::new(FloatSum::new(average, result)),
            (Self::AnyValue, _) => extreme::accumulator(self, result),
            (Self::SketchUnion, _) => Box::new(SketchUnion::new(result)),
            _ => Box::new(RowWise::new(self, args)?),
        };
        Ok(match args {
            [ty] if distinct => Box::new(Distinct::new(*ty, plain)),
            _ => plain,
        })
    }

    /// Any aggregate but an ordered set has one.
    pub fn row_accumulator(self, args: &[Type]) -> Result<RowAccumulator> {
        RowAccumulator::new(self, args)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumeDist,
    Ntile,
    Lag,
    Lead,
    FirstValue,
    LastValue,
    NthValue,
    Aggregate(Aggregate),
}

impl WindowFunction {
    /// Those that are not aggregates.
    pub const ALL: &[Self] = &[
        Self::RowNumber,
        Self::Rank,
        Self::DenseRank,
        Self::PercentRank,
        Self::CumeDist,
        Self::Ntile,
        Self::Lag,
        Self::Lead,
        Self::FirstValue,
        Self::LastValue,
        Self::NthValue,
    ];

    /// Finds only those that are not aggregates.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|function| function.name() == name)
    }

    pub fn signatures(self) -> &'static [Signature] {
        match self {
            Self::Aggregate(aggregate) => aggregate.signatures(),
            _ => WINDOW_SIGNATURES
                .chunk_by(|a, b| a.name == b.name)
                .find(|run| run[0].name == self.name())
                .unwrap_or(&[]),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::RowNumber => "row_number",
            Self::Rank => "rank",
            Self::DenseRank => "dense_rank",
            Self::PercentRank => "percent_rank",
            Self::CumeDist => "cume_dist",
            Self::Ntile => "ntile",
            Self::Lag => "lag",
            Self::Lead => "lead",
            Self::FirstValue => "first_value",
            Self::LastValue => "last_value",
            Self::NthValue => "nth_value",
            Self::Aggregate(aggregate) => aggregate.name(),
        }
    }
}
