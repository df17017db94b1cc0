//! The extended protocol: Parse, Bind, Describe, Execute and Close.

use std::pin::pin;

use fulmar_engine::{Field, Format, Formats};
use fulmar_types::{Error, Result, SqlState, Value, check_text, parse_binary, parse_text};
use pgwire::messages::data::{NoData, ParameterDescription};
use pgwire::messages::extendedquery::{BindComplete, CloseComplete, ParseComplete};

use super::frontend::{Bind, Execute, Parse, Target, violation};
use super::{Connection, Stop};

impl Connection {
    pub(super) async fn parse(&mut self, parse: Parse<'_>) -> Result<(), Stop> {
        self.socket.attend(pin!(self.session.prepare(parse.name, parse.sql, &parse.type_oids))).await?;
        self.socket.output.send(ParseComplete::new());
        Ok(())
    }

    pub(super) async fn bind(&mut self, mut bind: Bind<'_>) -> Result<(), Stop> {
        let mut portal = self.socket.attend(pin!(self.session.bind(bind.portal, bind.statement))).await?;
        let types = portal.statement().parameters();
        let (supplied, required) = (bind.parameter_count, types.len());
        let formats = decode_formats(bind.parameter_formats, supplied, |count| {
            format!("bind message has {count} parameter formats but {supplied} parameters")
        })?;
        if supplied != required {
            let name = bind.statement;
            return Err(Stop::Error(violation(format!(
                "bind message supplies {supplied} parameters, but prepared statement \"{name}\" requires {required}"
            ))));
        }

        let mut values = Vec::with_capacity(required);
        for (index, &ty) in types.iter().enumerate() {
            let value = match (bind.next_parameter()?, formats.of(index)) {
                (None, _) => Ok(Value::Null),
                (Some(bytes), Format::Binary) => parse_binary(bytes, ty),
                (Some(bytes), Format::Text) => {
                    check_text(bytes).and_then(|text| parse_text(text, ty, self.session.style()))
                }
            };
            values.push(value.map_err(|error| match bind.portal {
                "" => error.context(format!("unnamed portal parameter ${}", index + 1)),
                name => error.context(format!("portal \"{name}\" parameter ${}", index + 1)),
            })?);
        }

        let formats = match portal.statement().fields() {
            Some(fields) => decode_formats(bind.result_formats, fields.len(), |count| {
                format!("bind message has {count} result formats but query has {} columns", fields.len())
            })?,
            None => Formats::TEXT,
        };
        portal.supply(values, formats);
        self.session.keep_portal(portal);
        self.socket.output.send(BindComplete::new());
        Ok(())
    }

    pub(super) async fn describe(&mut self, target: Target<'_>) -> Result<(), Stop> {
        match target {
            Target::Statement(name) => {
                let statement = self.socket.attend(pin!(self.session.describe(name))).await?;
                let oids = statement.parameters().iter().map(|ty| ty.oid()).collect();
                self.socket.output.send(ParameterDescription::new(oids));
                self.describe_rows(statement.fields(), &Formats::TEXT)?;
            }
            Target::Portal(name) => {
                let portal = self.session.take_portal(name)?;
                self.describe_rows(portal.statement().fields(), portal.formats())?;
                self.session.keep_portal(portal);
            }
        }
        Ok(())
    }

    fn describe_rows(&mut self, fields: Option<&[Field]>, formats: &Formats) -> Result<()> {
        match fields {
            Some(fields) => self.socket.output.row_description(fields, formats)?,
            None => self.socket.output.send(NoData::new()),
        }
        Ok(())
    }

    pub(super) async fn execute(&mut self, execute: Execute<'_>) -> Result<(), Stop> {
        let mut portal = self.session.take_portal(execute.portal)?;
        if let Some(tag) = self.run(&mut portal, execute.max_rows, false).await? {
            self.socket.output.command_complete(tag)?;
        }
        self.session.keep_portal(portal);
        Ok(())
    }

    pub(super) fn close(&mut self, target: Target<'_>) {
        match target {
            Target::Statement(name) => self.session.close_statement(name),
            Target::Portal(name) => self.session.close_portal(name),
        }
        self.socket.output.send(CloseComplete::new());
    }
}

/// No code means text, and one code stands for all `count` values.
fn decode_formats(codes: &[[u8; 2]], count: usize, mismatch: impl Fn(usize) -> String) -> Result<Formats> {
    let decode = |code: &[u8; 2]| match i16::from_be_bytes(*code) {
        0 => Ok(Format::Text),
        1 => Ok(Format::Binary),
        code => Err(Error::new(SqlState::InvalidParameterValue, format!("unsupported format code: {code}"))),
    };
    match codes {
        [] => Ok(Formats::TEXT),
        [code] => decode(code).map(Formats::All),
        _ if codes.len() == count => codes.iter().map(decode).collect::<Result<_>>().map(Formats::Each),
        _ => Err(violation(mismatch(codes.len()))),
    }
}
