-- References to relations and roles that survive a dump. A regclass whose table was dropped is
-- dumped as a number, which names some other table once restored; one whose table was left out of
-- the dump fails the restore. These types dump as names, and restore as 0 when the name is gone.

CREATE TYPE dpsynth.relation_id;
CREATE FUNCTION dpsynth.relation_id_in(cstring) RETURNS dpsynth.relation_id
    AS 'MODULE_PATHNAME', 'dpsynth_relation_id_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION dpsynth.relation_id_out(dpsynth.relation_id) RETURNS cstring
    AS 'MODULE_PATHNAME', 'dpsynth_relation_id_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE dpsynth.relation_id (
    INPUT = dpsynth.relation_id_in, OUTPUT = dpsynth.relation_id_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (dpsynth.relation_id AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (dpsynth.relation_id AS regclass) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS dpsynth.relation_id) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regclass AS dpsynth.relation_id) WITHOUT FUNCTION AS IMPLICIT;

CREATE TYPE dpsynth.role_id;
CREATE FUNCTION dpsynth.role_id_in(cstring) RETURNS dpsynth.role_id
    AS 'MODULE_PATHNAME', 'dpsynth_role_id_in' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE FUNCTION dpsynth.role_id_out(dpsynth.role_id) RETURNS cstring
    AS 'MODULE_PATHNAME', 'dpsynth_role_id_out' LANGUAGE c STABLE STRICT PARALLEL SAFE;
CREATE TYPE dpsynth.role_id (
    INPUT = dpsynth.role_id_in, OUTPUT = dpsynth.role_id_out, LIKE = oid, CATEGORY = 'N');
CREATE CAST (dpsynth.role_id AS oid) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (dpsynth.role_id AS regrole) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (oid AS dpsynth.role_id) WITHOUT FUNCTION AS IMPLICIT;
CREATE CAST (regrole AS dpsynth.role_id) WITHOUT FUNCTION AS IMPLICIT;

COMMENT ON TYPE dpsynth.relation_id IS 'A relation, dumped by name; 0 once restored without it';
COMMENT ON TYPE dpsynth.role_id IS 'A role, dumped by name; 0 once restored without it';
COMMENT ON FUNCTION dpsynth.relation_id_in IS 'Input function of dpsynth.relation_id';
COMMENT ON FUNCTION dpsynth.relation_id_out IS 'Output function of dpsynth.relation_id';
COMMENT ON FUNCTION dpsynth.role_id_in IS 'Input function of dpsynth.role_id';
COMMENT ON FUNCTION dpsynth.role_id_out IS 'Output function of dpsynth.role_id';

