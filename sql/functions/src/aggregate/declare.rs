//! The names and signatures of aggregates and window functions, and the accumulator that serves each.

use fulmar_types::{Error, Result, Type};

use super::buffered::Buffered;
use super::count::Count;
use super::distinct::Distinct;
use super::exact_sum::ExactSum;
use super::float_sum::FloatSum;
use super::row_wise::RowWise;
use super::sketch_union::SketchUnion;
use super::{Accumulator, RowAccumulator, extreme};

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
}

/// One overload. `Type::Unknown` stands for any type: as the result, it is the last argument's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Signature {
    pub args: &'static [Type],
    pub result: Type,
}

macro_rules! signatures {
    ($(($($arg:expr),*) -> $result:expr),* $(,)?) => {
        &[$(Signature { args: &[$($arg),*], result: $result }),*]
    };
}

const ANY: Type = Type::Unknown;
const NUMERIC: Type = Type::Numeric(None);

impl Aggregate {
    /// `count` gives [`Aggregate::Count`].
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "every" => Some(Self::BoolAnd),
            "variance" => Some(Self::VarSamp),
            "stddev" => Some(Self::StddevSamp),
            _ => Self::ALL.iter().copied().find(|aggregate| aggregate.name() == name),
        }
    }

    /// Whether it is called `WITHIN GROUP`. The ordered expression is then both the last argument and the one order
    /// key, and the arguments before it are constant within a group.
    pub fn is_ordered_set(self) -> bool {
        matches!(self, Self::PercentileCont | Self::PercentileDisc | Self::Mode)
    }

    pub fn signatures(self) -> &'static [Signature] {
        use Type::{Bool, Bytea, Char, Date, Float4, Float8, Int2, Int4, Int8, Interval, Text, Time};
        use Type::{DdSketch, Hll, Oid, Timestamp, Timestamptz, Uuid};
        match self {
            Self::CountRows => signatures![() -> Int8],
            Self::Count => signatures![(ANY) -> Int8],
            Self::Sum => signatures![
                (Int2) -> Int8, (Int4) -> Int8, (Int8) -> NUMERIC, (NUMERIC) -> NUMERIC,
                (Float4) -> Float4, (Float8) -> Float8, (Interval) -> Interval,
            ],
            Self::Avg => signatures![
                (Int2) -> NUMERIC, (Int4) -> NUMERIC, (Int8) -> NUMERIC, (NUMERIC) -> NUMERIC,
                (Float4) -> Float8, (Float8) -> Float8, (Interval) -> Interval,
            ],
            Self::Min | Self::Max => signatures![
                (Int2) -> Int2, (Int4) -> Int4, (Int8) -> Int8, (NUMERIC) -> NUMERIC,
                (Float4) -> Float4, (Float8) -> Float8,
                (Text) -> Text, (Char(None)) -> Char(None), (Bytea) -> Bytea, (Uuid) -> Uuid, (Oid) -> Oid,
                (Date) -> Date, (Time(None)) -> Time(None), (Interval) -> Interval,
                (Timestamp(None)) -> Timestamp(None), (Timestamptz(None)) -> Timestamptz(None),
            ],
            Self::AnyValue | Self::Mode => signatures![(ANY) -> ANY],
            Self::BoolAnd | Self::BoolOr => signatures![(Bool) -> Bool],
            Self::BitAnd | Self::BitOr | Self::BitXor => signatures![(Int2) -> Int2, (Int4) -> Int4, (Int8) -> Int8],
            Self::StringAgg => signatures![(Text, Text) -> Text, (Bytea, Bytea) -> Bytea],
            Self::VarPop | Self::VarSamp | Self::StddevPop | Self::StddevSamp => signatures![
                (Int2) -> NUMERIC, (Int4) -> NUMERIC, (Int8) -> NUMERIC, (NUMERIC) -> NUMERIC,
                (Float4) -> Float8, (Float8) -> Float8,
            ],
            Self::RegrCount => signatures![(Float8, Float8) -> Int8],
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
            | Self::RegrSyy => signatures![(Float8, Float8) -> Float8],
            Self::PercentileCont => signatures![(Float8, Float8) -> Float8, (Float8, Interval) -> Interval],
            Self::PercentileDisc => signatures![(Float8, ANY) -> ANY],
            Self::SketchUnion => signatures![(Hll) -> Hll, (DdSketch) -> DdSketch],
        }
    }

    /// The type of the result for arguments that fit a signature, modifiers aside. An aggregate that picks one of
    /// its inputs keeps that input's type, modifier included.
    pub fn result_type(self, args: &[Type]) -> Result<Type> {
        let picks = matches!(self, Self::Min | Self::Max | Self::AnyValue | Self::Mode | Self::PercentileDisc);
        let fits = |wanted: Type, given: Type| {
            picks || wanted == ANY || wanted == given.base() || (wanted == Type::Text && given.is_string())
        };
        let signature = self.signatures().iter().find(|signature| {
            signature.args.len() == args.len() && signature.args.iter().zip(args).all(|(a, b)| fits(*a, *b))
        });
        match (signature, args.last()) {
            (Some(_), Some(last)) if picks => Ok(*last),
            (Some(signature), _) => Ok(signature.result),
            (None, _) => Err(Error::internal(format!("aggregate {} does not take {args:?}", self.name()))),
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
            && (matches!(self, Self::StringAgg | Self::AnyValue) || args.iter().any(|ty| ty.is_float()));
        if self.is_ordered_set() || (order_shows && (distinct || !order.is_empty())) {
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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
