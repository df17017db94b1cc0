//! Comments.

use crate::address::Address;
use crate::{Names, Source};

fn comments<'a>(names: Names<'a>, shared: bool) -> impl Iterator<Item = (Address, &'a String)> {
    let all = names.catalog.all_properties().filter(|(_, it)| it.comment.is_some() || !it.columns.is_empty());
    let all = all.filter_map(move |(oid, properties)| Some((names.address(oid)?, properties)));
    all.filter(move |(address, _)| address.is_shared() == shared).flat_map(|(address, properties)| {
        let of_columns =
            properties.columns.iter().map(move |(&column, it)| (Address { column, ..address }, &it.comment));
        let all = [(address, &properties.comment)].into_iter().chain(of_columns);
        all.filter_map(|(address, comment)| Some((address, comment.as_ref()?)))
    })
}

rows!(pg_description, Definitions, |Source { names, .. }| for (address, comment) in comments(names, false) => {
    objoid = address.oid,
    classoid = address.class,
    objsubid = address.column,
    description = comment,
});

rows!(pg_shdescription, Definitions, |Source { names, .. }| for (address, comment) in comments(names, true) => {
    objoid = address.oid,
    classoid = address.class,
    description = comment,
});
