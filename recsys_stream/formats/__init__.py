"""The stored forms that workers and files share. Nothing here opens a file."""
