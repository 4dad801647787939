"""Placeholders are visibly made up, and fit what their column is for."""

from samples import share, synthesize

PATTERNS = {
    "email_address text": r"user\d+@example\.com",
    '"homePhone" text': r"\+1-\d{3}-555-01\d\d",
    "mobile_no varchar(10)": r"\d{3}55501\d\d",
    "phone text UNIQUE": r"\+999\d{10}",
    r"tel text CHECK (tel ~ '^\(\d{3}\)$')": r"\(\d{3}\)",
    "zip_code char(5)": r"000\d\d",
    "postcode text": r"ZZ\d\d \dZZ",
    "ip_address text": r"192\.0\.2\.\d+",
    "address_line_1 text": r"\d+ Example Street",
    "website text": r"https://example\.com/\d+",
    "phone_type text": r"phone_type_\d+",
    "zipper text": r"zipper_\d+",
}


def test_a_placeholder_suits_its_name_and_constraints(scratch):
    names = [column.split()[0] for column in PATTERNS]
    skipped = {name.strip('"'): {"skip": True} for name in names}
    synthesize(
        scratch, ", ".join(f"{column} NOT NULL" for column in PATTERNS), sample=300, columns=skipped
    )
    for name, pattern in zip(names, PATTERNS.values(), strict=True):
        assert share(scratch, f"{name} ~ '^{pattern}$'") == 1, name
