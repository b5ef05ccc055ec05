"""Pages, text, tables and drawings, set with ReportLab. Knows nothing of scans."""
