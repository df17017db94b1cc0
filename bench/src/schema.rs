//! The eight tables, with the specification's types and primary keys.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Table {
    Region,
    Nation,
    Part,
    Supplier,
    PartSupp,
    Customer,
    Orders,
    LineItem,
}

impl Table {
    pub const ALL: [Self; 8] = [
        Self::Region,
        Self::Nation,
        Self::Part,
        Self::Supplier,
        Self::PartSupp,
        Self::Customer,
        Self::Orders,
        Self::LineItem,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Region => "region",
            Self::Nation => "nation",
            Self::Part => "part",
            Self::Supplier => "supplier",
            Self::PartSupp => "partsupp",
            Self::Customer => "customer",
            Self::Orders => "orders",
            Self::LineItem => "lineitem",
        }
    }

    pub fn primary_key(self) -> &'static str {
        match self {
            Self::Region => "r_regionkey",
            Self::Nation => "n_nationkey",
            Self::Part => "p_partkey",
            Self::Supplier => "s_suppkey",
            Self::PartSupp => "ps_partkey, ps_suppkey",
            Self::Customer => "c_custkey",
            Self::Orders => "o_orderkey",
            Self::LineItem => "l_orderkey, l_linenumber",
        }
    }

    /// Names and types.
    pub fn columns(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Region => &[("r_regionkey", "integer"), ("r_name", "char(25)"), ("r_comment", "varchar(152)")],
            Self::Nation => &[
                ("n_nationkey", "integer"),
                ("n_name", "char(25)"),
                ("n_regionkey", "integer"),
                ("n_comment", "varchar(152)"),
            ],
            Self::Part => &[
                ("p_partkey", "integer"),
                ("p_name", "varchar(55)"),
                ("p_mfgr", "char(25)"),
                ("p_brand", "char(10)"),
                ("p_type", "varchar(25)"),
                ("p_size", "integer"),
                ("p_container", "char(10)"),
                ("p_retailprice", "numeric(15,2)"),
                ("p_comment", "varchar(23)"),
            ],
            Self::Supplier => &[
                ("s_suppkey", "integer"),
                ("s_name", "char(25)"),
                ("s_address", "varchar(40)"),
                ("s_nationkey", "integer"),
                ("s_phone", "char(15)"),
                ("s_acctbal", "numeric(15,2)"),
                ("s_comment", "varchar(101)"),
            ],
            Self::PartSupp => &[
                ("ps_partkey", "integer"),
                ("ps_suppkey", "integer"),
                ("ps_availqty", "integer"),
                ("ps_supplycost", "numeric(15,2)"),
                ("ps_comment", "varchar(199)"),
            ],
            Self::Customer => &[
                ("c_custkey", "integer"),
                ("c_name", "varchar(25)"),
                ("c_address", "varchar(40)"),
                ("c_nationkey", "integer"),
                ("c_phone", "char(15)"),
                ("c_acctbal", "numeric(15,2)"),
                ("c_mktsegment", "char(10)"),
                ("c_comment", "varchar(117)"),
            ],
            Self::Orders => &[
                ("o_orderkey", "bigint"),
                ("o_custkey", "integer"),
                ("o_orderstatus", "char(1)"),
                ("o_totalprice", "numeric(15,2)"),
                ("o_orderdate", "date"),
                ("o_orderpriority", "char(15)"),
                ("o_clerk", "char(15)"),
                ("o_shippriority", "integer"),
                ("o_comment", "varchar(79)"),
            ],
            Self::LineItem => &[
                ("l_orderkey", "bigint"),
                ("l_partkey", "integer"),
                ("l_suppkey", "integer"),
                ("l_linenumber", "integer"),
                ("l_quantity", "numeric(15,2)"),
                ("l_extendedprice", "numeric(15,2)"),
                ("l_discount", "numeric(15,2)"),
                ("l_tax", "numeric(15,2)"),
                ("l_returnflag", "char(1)"),
                ("l_linestatus", "char(1)"),
                ("l_shipdate", "date"),
                ("l_commitdate", "date"),
                ("l_receiptdate", "date"),
                ("l_shipinstruct", "char(25)"),
                ("l_shipmode", "char(10)"),
                ("l_comment", "varchar(44)"),
            ],
        }
    }

    /// The `CREATE TABLE` statement.
    pub fn ddl(self) -> String {
        let columns: String = self.columns().iter().map(|(name, ty)| format!("{name} {ty} NOT NULL, ")).collect();
        format!("CREATE TABLE {} ({columns}PRIMARY KEY ({}))", self.name(), self.primary_key())
    }
}
