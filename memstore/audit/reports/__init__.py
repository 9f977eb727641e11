"""Each module has `write(report, findings, out)`, and reads the findings as a stream."""

FORMATS = ("table", "json", "sarif", "csv", "html")
