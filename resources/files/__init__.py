"""Brings a file from a folder, HTTP, FTP, SFTP, S3 or mail. It knows no format, and never changes what it reads."""
