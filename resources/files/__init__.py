"""Brings a file from a folder, HTTP, FTP, SFTP or S3. It knows no format, and never changes what it reads."""
